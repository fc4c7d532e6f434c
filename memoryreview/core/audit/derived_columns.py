"""Checks mutable columns against the sealed rows and events that they are derived from."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from django.db.models import Exists, F, Max, OuterRef, Subquery, Value
from django.db.models.functions import Coalesce

from memoryreview.lib.text.cleaning import digest
from memoryreview.models import (
    Case,
    Decision,
    Episode,
    Event,
    Family,
    Feedback,
    LiveTrial,
    Membership,
    Memory,
    Project,
    Proposal,
    Receipt,
    Recheck,
    Replay,
    Revision,
    Token,
    Verdict,
    Version,
)
from memoryreview.vocabulary import State, TrialState


class LoggedState:
    """The roles, revocations, removals, holds and policies that the log's events add up to."""

    def __init__(self) -> None:
        self.roles: dict[str, str] = {}
        self.revoked: set[str] = set()
        self.removed_cases: set[str] = set()
        self.policies: dict[str, str] = {}
        self.held: set[str] = set()
        self.ended_trials: dict[str, tuple[int, str | None]] = {}

    def apply(self, body: dict[str, Any]) -> None:
        match body["action"]:
            case "member.added" | "member.changed":
                self.roles[body["target"]] = body["data"]["role"]
            case "member.removed":
                self.roles.pop(body["target"], None)
            case "token.revoked":
                self.revoked.add(body["target"])
            case "case.removed":
                self.removed_cases.add(body["target"])
            case "case.edited":
                self.removed_cases.add(body["data"]["replaces"])
            case "episode.held":
                self.held.add(body["target"])
            case "episode.released":
                self.held.discard(body["target"])
            case "trial.ended":
                self.ended_trials[body["target"]] = body["seq"], body["data"]["verdict"]
            case "family.changed":
                self.policies[body["target"]] = body["data"]["policy"]

    def faults(self, project: Project) -> Iterator[str]:
        members = Membership.objects.filter(project=project)
        if {f"user_{member.user_id}": member.role for member in members} != self.roles:
            yield "The members or their roles differ from the log."
        revoked = Token.objects.filter(project=project, revoked_at__isnull=False)
        for token in self.revoked ^ set(revoked.values_list("pk", flat=True)):
            yield f"token:{token} differs from the log in whether it is revoked."
        removed = Case.objects.filter(project=project, removed=True)
        for case in self.removed_cases ^ set(removed.values_list("pk", flat=True)):
            yield f"case:{case} differs from the log in whether it is removed."
        held = Episode.objects.filter(project=project, held=True)
        for episode in self.held ^ set(held.values_list("pk", flat=True)):
            yield f"episode:{episode} differs from the log in whether it is on hold."
        trials = LiveTrial.objects.filter(project=project).values_list("pk", "state", "ended_seq", "verdict")
        for pk, state, seq, verdict in trials:
            logged = self.ended_trials.get(pk, (None, None))
            if (seq, verdict) != logged or (state == TrialState.RUNNING) != (seq is None):
                yield f"livetrial:{pk} differs from the log in how it ended."
        for family in Family.objects.filter(project=project):
            if digest(family.settings) != self.policies.get(family.pk, digest({})):
                yield f"The policy of family:{family.pk} differs from the log."


def faults(project: Project) -> Iterator[str]:
    yield from _memory_faults(project)
    yield from _recheck_faults(project)
    yield from _proposal_faults(project)
    yield from _replay_faults(project)
    yield from _episode_faults(project)
    yield from _receipt_faults(project)


def _memory_faults(project: Project) -> Iterator[str]:
    newest = Version.objects.filter(memory=OuterRef("pk")).order_by("-number").values("pk")[:1]
    memories = Memory.objects.filter(project=project)
    for pk in memories.exclude(current=Subquery(newest)).values_list("pk", flat=True)[:1]:
        yield f"memory:{pk} does not point at its newest version."
    # A cached index trusts `changed_seq`. If it were wrong, a reverted version could go on being served.
    for pk in memories.exclude(changed_seq=F("current__seq")).values_list("pk", flat=True)[:1]:
        yield f"memory:{pk} is not marked with its last change."
    families = Family.objects.filter(project=project).annotate(last=Max("memories__changed_seq", default=0))
    for pk in families.exclude(changed_seq=F("last")).values_list("pk", flat=True)[:1]:
        yield f"family:{pk} is not marked with its last change."


def _recheck_faults(project: Project) -> Iterator[str]:
    decided_since = Version.objects.filter(memory=OuterRef("memory"), seq__gt=OuterRef("seq"))
    unflagged = Event.objects.filter(
        project=project, target=OuterRef("memory"), seq__gt=OuterRef("seq"), action="memory.unflagged"
    )
    closed = Recheck.objects.filter(~Exists(decided_since), ~Exists(unflagged), project=project, open=False)
    for pk in closed.values_list("pk", flat=True)[:1]:
        yield f"recheck:{pk} was closed without a decision."


def _proposal_faults(project: Project) -> Iterator[str]:
    proposals = Proposal.objects.filter(project=project)
    newest = Revision.objects.filter(proposal=OuterRef("pk")).order_by("-number").values("pk")[:1]
    for pk in proposals.exclude(current=Subquery(newest)).values_list("pk", flat=True)[:1]:
        yield f"proposal:{pk} does not point at its newest revision."
    decisions = Decision.objects.filter(proposal=OuterRef("pk")).order_by("-seq")
    expected = Coalesce(Subquery(decisions.values("state")[:1]), Value(str(State.PENDING)))
    for pk in proposals.exclude(state=expected).values_list("pk", flat=True)[:1]:
        yield f"proposal:{pk} is not in the state that its last decision left it in."
    # An undo reverses whichever decision the proposal points at.
    decided = proposals.exclude(state=State.PENDING)
    wrong = decided.exclude(decision=Subquery(decisions.values("pk")[:1])) | decided.filter(decision=None)
    for pk in wrong.values_list("pk", flat=True)[:1]:
        yield f"proposal:{pk} does not point at its last decision."


def _replay_faults(project: Project) -> Iterator[str]:
    last = Verdict.objects.filter(replay=OuterRef("pk")).order_by("-seq").values("result")[:1]
    replays = Replay.objects.filter(project=project).annotate(shown=Coalesce("verdict", Value("")))
    for pk in replays.exclude(shown=Coalesce(Subquery(last), Value(""))).values_list("pk", flat=True)[:1]:
        yield f"replay:{pk} does not show the verdict that it ended with."
    replayed = Proposal.objects.filter(project=project, replay__isnull=False)
    for pk in replayed.exclude(replay__revision=F("current")).values_list("pk", flat=True)[:1]:
        yield f"proposal:{pk} points at a replay of other words."


def _episode_faults(project: Project) -> Iterator[str]:
    latest = Feedback.objects.filter(episode=OuterRef("pk"), outcome__isnull=False).values("outcome")[:1]
    episodes = Episode.objects.filter(project=project)
    for pk in episodes.exclude(latest_outcome=Coalesce(Subquery(latest), "outcome")).values_list("pk")[:1]:
        yield f"episode:{pk[0]} does not show the outcome that was last recorded."


def _receipt_faults(project: Project) -> Iterator[str]:
    links = Receipt.versions.through.objects
    ordered = links.filter(receipt__project=project).order_by("receipt_id")
    pairs = ordered.values_list("receipt_id", "version_id").iterator()
    for receipt, group in groupby(pairs, key=lambda pair: pair[0]):
        if digest(sorted(version for _, version in group)) != receipt:
            yield f"receipt:{receipt} names other versions than were served."
    # A receipt cited only by erased episodes is skipped: after restoring a backup from the first release,
    # nothing is left to relink it by.
    cited = Exists(Episode.objects.filter(served=OuterRef("pk"), erased_seq=None))
    for empty in Receipt.objects.filter(
        ~Exists(links.filter(receipt=OuterRef("pk"))), cited, project=project
    )[:1]:
        yield f"receipt:{empty.pk} has lost its versions."
