"""Audit events as sentences. Events hold only ids, so names are looked up when the page is rendered."""

import json
from dataclasses import dataclass
from typing import Any

from django.db.models.functions import Coalesce

from memoryreview.core.access import Actor
from memoryreview.models import Case, Episode, Event, Family, LiveTrial, Memory, Proposal, Token, User
from memoryreview.web.labels import WORDS
from memoryreview.web.pages import link, parse_int

VERBS = {
    "episode.recorded": "recorded the episode",
    "memory.promoted": "packed for another project the memory",
    "proposal.promoted": "brought from another project the proposal",
    "episode.feedback": "gave feedback on the episode",
    "proposal.filed": "proposed",
    "proposal.repeated": "suggested more sources for",
    "proposal.edited": "edited the proposal",
    "proposal.approved": "approved",
    "proposal.downgraded": "downgraded the proposal",
    "proposal.absorbed": "added to an existing memory the sources of",
    "proposal.commented": "commented on",
    "proposal.change_requested": "asked for a change to",
    "memory.flagged": "sent back to the queue",
    "memory.unflagged": "took back the recheck of",
    "proposal.rejected": "rejected",
    "proposal.withdrawn": "withdrew",
    "proposal.undone": "undid the decision on",
    "memory.edited": "edited the memory",
    "memory.downgraded": "downgraded the memory",
    "memory.reverted": "reverted the memory",
    "memory.retired": "retired the memory",
    "memory.reaffirmed": "reaffirmed the memory",
    "memory.undone": "undid a change to the memory",
    "replay.queued": "queued a replay of",
    "replay.started": "began to replay",
    "replay.stopped": "stopped the replay of",
    "trial.started": "started a live trial of",
    "trial.ended": "ended a live trial of",
    "replay.finished": "finished the replay of",
    "study.queued": "queued a study of",
    "study.finished": "finished a study of",
    "study.stopped": "stopped a study of",
    "family.alarmed": "raised an alarm on",
    "family.recovered": "cleared the alarm on",
    "family.rolled_back": "rolled back",
    "family.undone": "undid the rollback of",
    "memory.pinned": "pinned an episode as",
    "episode.archived": "archived the episode",
    "episode.unarchived": "took out of the archive",
    "episode.held": "put a hold on the episode",
    "episode.released": "lifted the hold on the episode",
    "data.erased": "erased",
    "data.pruned": "pruned old episodes of",
    "store.imported": "imported a memory store into",
    "consolidation.started": "began to consolidate",
    "consolidation.finished": "finished consolidating",
    "consolidation.failed": "failed to consolidate",
    "consolidation.stopped": "stopped consolidating",
    "pattern.muted": "muted a pattern of",
    "pattern.unmuted": "unmuted a pattern of",
    "case.added": "added the case",
    "case.edited": "edited the case",
    "case.removed": "removed the case",
    "family.changed": "changed the policy of",
    "member.added": "added the member",
    "member.changed": "changed the role of",
    "member.removed": "removed the member",
    "member.linked": "made a sign-in link for",
    "notice.added": "began sending notices to",
    "notice.renewed": "made a new signing secret for",
    "notice.removed": "stopped sending notices to",
    "token.created": "created the token",
    "token.revoked": "revoked the token",
}
_ERASED_NOUNS = {
    "episode": ("episode", "episodes"),
    "version": ("version", "versions"),
    "revision": ("revision", "revisions"),
    "case": ("case", "cases"),
}
_FLAGS = {"in_bulk": "in bulk", "by_author": "their own proposal", "override": "with an override"}


@dataclass(frozen=True)
class Sentence:
    event: Event
    verb: str
    name: str
    url: str | None
    details: list[str]


def sentences(events: list[Event], actor: Actor) -> list[Sentence]:
    names = _names([event.target for event in events], actor)
    return [
        Sentence(
            event,
            VERBS.get(event.action, event.action),
            *names.get(event.target, (event.target, None)),
            _details(json.loads(event.body)["data"]),
        )
        for event in events
    ]


def _names(ids: list[str], actor: Actor) -> dict[str, tuple[str, str | None]]:
    names: dict[str, tuple[str, str | None]] = {}
    for rows, column, view in (
        (Episode.objects, "key", "episode"),
        (Proposal.objects, "current__text", "proposal"),
        (Memory.objects, "current__text", "memory"),
        (LiveTrial.objects.annotate(text=Coalesce("revision__text", "withheld__text")), "text", "trial"),
        (Case.objects, "task", None),
        (Token.objects, "name", None),
    ):
        for pk, name in rows.filter(pk__in=ids).values_list("pk", column):
            names[pk] = name or pk, view and link(actor, view, pk)
    for pk, name in Family.objects.filter(pk__in=ids).values_list("pk", "name"):
        names[pk] = name, link(actor, "family", name)
    users = User.objects.filter(pk__in=[parse_int(pk.removeprefix("user_")) for pk in ids])
    names["subject"] = "a subject", None
    return names | {f"user_{user.pk}": (user.username, None) for user in users}


def _details(data: dict[str, Any]) -> list[str]:
    details = [
        f"version {number}, {WORDS.get(status, status)}" for _, number, status in data.get("versions", [])[:3]
    ]
    details += [f"as {data['role']}"] if "role" in data else []
    details += [
        WORDS.get(data[name], data[name])
        for name in ("outcome", "verdict", "cause", "strategy")
        if data.get(name)
    ]
    details += [
        f"{len(ids)} {_ERASED_NOUNS[model][len(ids) > 1]}"
        for model, ids in data.get("tombstones", {}).items()
        if model in _ERASED_NOUNS
    ]
    switches = data.get("to") if isinstance(data.get("to"), dict) else {}
    for name in data.get("fields", []):
        details.append(
            name.replace("_", " ") + (f": {switches[name]}".lower() if switches and name in switches else "")
        )
    return details + [words for flag, words in _FLAGS.items() if data.get(flag)]
