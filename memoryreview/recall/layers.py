"""Answers a recall request. This is the entry point for the API and for MCP.

A plain recall selects memories and signs a receipt for them. Options add layers to the prompt: notes, the
caller's context, a digest and examples. Each layer gets a share of the token budget; memory gets the rest.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from django.db.models.functions import Left

from memoryreview.client.credentials import mask_credentials
from memoryreview.core.access import READERS, Actor
from memoryreview.core.episodes import receipts
from memoryreview.core.notes import notes_for_recall, serialize_note
from memoryreview.lib.errors import Forbidden
from memoryreview.lib.text.budget import clip, estimate_tokens
from memoryreview.lib.text.conversation import as_text
from memoryreview.models import Family, Note
from memoryreview.recall import prompt, selector, serve_memories, similar_episodes
from memoryreview.recall.budget import NOTHING
from memoryreview.recall.serve_memories import Recalled
from memoryreview.schemas.recall import RecallIn

T = TypeVar("T")

# The largest share of the budget that each layer may take. Notes outrank memory, so they are served first.
_NOTES_SHARE, _CONTEXT_SHARE, _DIGEST_SHARE, _EXAMPLES_SHARE = 0.4, 0.2, 0.2, 0.5
_CONVERSATIONS = 15
_SNIPPET_TOKENS = 40


def recall(wanted: RecallIn, *, actor: Actor) -> dict[str, Any]:
    """Return the body of the response to a recall request."""
    if not wanted.is_plain:
        return _recall_with_options(wanted, actor)
    recalled = serve_memories.recall(wanted, actor=actor, in_trials=True)
    return _serialize(recalled, recalled.packed.blocks, recalled.receipt())


def _serialize(recalled: Recalled, blocks: list[str], receipt: str) -> dict[str, Any]:
    body = {
        "memories": [entry.serialize() for entry in recalled.packed.memories],
        "episodes": recalled.packed.episodes,
        "prompt": prompt.frame(blocks),
        "notes": [],
        "omitted": recalled.packed.omitted,
        "seq": recalled.seq,
        "receipt": receipt,
    }
    if recalled.hybrid_outcome:
        body["hybrid"] = recalled.hybrid_outcome
    return body


@dataclass
class _Budget:
    total: float
    left: float
    cut_short: list[str] = field(default_factory=list)

    def take(self, layer: str, share: float, items: Iterable[tuple[T, str]]) -> list[tuple[T, str]]:
        """Return the items whose blocks fit the layer's share, in order. A block is never shortened."""
        room, taken = min(share * self.total, self.left - prompt.FRAME_TOKENS), []
        for item, block in items:
            if (tokens := estimate_tokens(block)) <= room:
                room, self.left = room - tokens, self.left - tokens
                taken.append((item, block))
            elif layer not in self.cut_short:
                self.cut_short.append(layer)
        return taken


def _recall_with_options(wanted: RecallIn, actor: Actor) -> dict[str, Any]:
    actor.require(READERS)
    actor.require_family(wanted.family)
    family = _opted_in_family(wanted, actor)

    budget = _Budget(wanted.budget_tokens, wanted.budget_tokens)
    notes = budget.take("notes", _NOTES_SHARE, _notes(wanted, actor))[::-1]
    context = budget.take("profile", _CONTEXT_SHARE, _caller_context(wanted))
    digest = budget.take("digest", _DIGEST_SHARE, _digest(family, wanted) if family and wanted.digest else [])
    choice = None
    if family and wanted.two_stage:
        recalled, choice = _chosen_memories(wanted, budget.left, family, actor)
    else:
        recalled = _memories(wanted, budget.left, None, actor)
    spare = budget.left - estimate_tokens(recalled.packed.prompt)
    similar = similar_episodes.for_recall(family, wanted, spare, recalled.packed) if family else NOTHING

    blocks = [
        *(block for _, block in context),
        *recalled.packed.blocks,
        *similar.blocks,
        *(block for _, block in digest),
        *(block for _, block in notes),
    ]
    extras = receipts.Extras(
        notes=[note.pk for note, _ in notes],
        examples=[episode["id"] for episode in similar.episodes],
        conversations=[conversation["id"] for conversation, _ in digest],
    )
    body = _serialize(recalled, blocks, recalled.receipt(extras))
    if choice:
        body["two_stage"] = choice.outcome
    return body | {
        "episodes": [*recalled.packed.episodes, *similar.episodes],
        "notes": [serialize_note(note) for note, _ in notes],
        "digest": [conversation for conversation, _ in digest],
        "cut_short": budget.cut_short,
    }


def _opted_in_family(wanted: RecallIn, actor: Actor) -> Family | None:
    """Load the family if an option needs it.

    Episodes and their digests are unreviewed, so this raises unless the family's policy allows them.
    """
    if not (wanted.digest or wanted.examples or wanted.episodes_only or wanted.two_stage):
        return None
    family = Family.objects.filter(project=actor.project, name=wanted.family).first()
    for option, switch in (
        ("digest", "serve_digest"),
        ("examples", "serve_episodes"),
        ("episodes_only", "serve_episodes"),
    ):
        if family and getattr(wanted, option) and not getattr(family.policy, switch):
            raise Forbidden(
                f"This family has not opted in. An admin can switch on {switch} in its policy.", field=option
            )
    return family


def _chosen_memories(
    wanted: RecallIn, tokens: float, family: Family, actor: Actor
) -> tuple[Recalled, selector.Choice]:
    """Recall a wider set of candidates, and have the model choose among them."""
    wide = {"limit": min(wanted.limit * 2, selector.MAX_CANDIDATES), "budget_tokens": 10**9}
    candidates = serve_memories.recall(wanted.model_copy(update=wide), actor=actor, in_trials=True)
    choice = selector.choose(family, wanted.query, candidates.packed)
    # After the model's choice, so that a revert made during the model call takes effect.
    recalled = _memories(wanted, tokens, choice, actor)
    # The model never sees the other arm's text. So a trial matters if it changed the candidates.
    placed = {each.trial.id: each for each in (*candidates.placed, *recalled.placed)}
    return recalled._replace(placed=list(placed.values())), choice


def _memories(wanted: RecallIn, tokens: float, choice: selector.Choice | None, actor: Actor) -> Recalled:
    if wanted.episodes_only:
        return Recalled(NOTHING, 0, actor.project.pk)
    if wanted.examples:
        tokens *= 1 - _EXAMPLES_SHARE
    if tokens != wanted.budget_tokens:
        wanted = wanted.model_copy(update={"budget_tokens": tokens})
    only = choice.memories if choice else None
    return serve_memories.recall(wanted, actor=actor, only=only, in_trials=True)


def _notes(wanted: RecallIn, actor: Actor) -> Iterable[tuple[Note, str]]:
    """Yield the session's notes and their blocks, newest first, so that the oldest are the ones dropped."""
    if wanted.session is not None:
        for note in notes_for_recall(wanted.session, wanted.subject, actor=actor):
            if note.family == wanted.family or note.every_family:
                condition = f"\nApplies when: {note.applies_when}" if note.applies_when else ""
                yield note, prompt.plain_block("session_note", note.text + condition, ' status="unreviewed"')


def _caller_context(wanted: RecallIn) -> Iterable[tuple[None, str]]:
    """Yield a block each for the profile and the session metadata that the caller sent."""
    for tag, fields in (("user_profile", wanted.profile), ("session_metadata", wanted.session_metadata)):
        if fields:
            yield None, prompt.plain_block(tag, "\n".join(f"{k}: {as_text(v)}" for k, v in fields.items()))


def _digest(family: Family, wanted: RecallIn) -> Iterable[tuple[dict[str, Any], str]]:
    """Yield the user's opening words in each recent session. The assistant's words are never included."""
    own = family.episodes.filter(
        project=family.project_id, subject=wanted.subject, origin=None, archived=False
    )
    rows = own.order_by("-occurred_at", "-seq").values_list(
        "pk", "session", "occurred_at", Left("task", 1000)
    )
    openings = {
        session or pk: (pk, at, task) for pk, session, at, task in rows[: 10 * _CONVERSATIONS] if task
    }
    openings.pop(wanted.session, None)
    for pk, at, task in list(openings.values())[:_CONVERSATIONS]:
        text = clip(" ".join(mask_credentials(task).split()), _SNIPPET_TOKENS)
        block = prompt.plain_block("past_conversation", text, f' at="{at:%Y-%m-%d %H:%M}"')
        yield {"id": pk, "at": at, "text": text}, block
