"""Recall with its options: each layer takes a share of the one budget, and memory gets the rest."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from django.db.models.functions import Left

from memoryreview.core.access import READERS, Actor
from memoryreview.core.episodes import receipts
from memoryreview.core.notes import serialize_note, session_notes
from memoryreview.lib.errors import Forbidden
from memoryreview.lib.text.budget import clip, estimate_tokens
from memoryreview.lib.text.conversation import as_text
from memoryreview.lib.text.credentials import mask_credentials
from memoryreview.models import Family, Note
from memoryreview.recall import prompt, selector, serve_memories, similar_episodes
from memoryreview.recall.budget import NOTHING
from memoryreview.schemas.recall import RecallIn

T = TypeVar("T")

# Of the budget, the most that each may take. Notes outrank memory, so they are served first.
_NOTES_SHARE, _GIVEN_SHARE, _DIGEST_SHARE, _EXAMPLES_SHARE = 0.4, 0.2, 0.2, 0.5
_CONVERSATIONS = 15
_SNIPPET_TOKENS = 40


@dataclass
class _Budget:
    whole: float
    left: float
    cut_short: list[str] = field(default_factory=list)

    def take(self, layer: str, share: float, items: Iterable[tuple[T, str]]) -> list[tuple[T, str]]:
        """Those of the blocks that fit, in order. One that does not is skipped, never cut."""
        room, taken = min(share * self.whole, self.left - prompt.FRAME_TOKENS), []
        for item, block in items:
            if (tokens := estimate_tokens(block)) <= room:
                room, self.left = room - tokens, self.left - tokens
                taken.append((item, block))
            elif layer not in self.cut_short:
                self.cut_short.append(layer)
        return taken


def recall(wanted: RecallIn, *, actor: Actor) -> dict[str, Any]:
    """The answer as the API gives it."""
    if wanted.is_plain:
        return serve_memories.recall(wanted, actor=actor).described()
    actor.require(READERS)
    actor.require_family(wanted.family)
    family = _opted_in(wanted, actor)
    budget = _Budget(wanted.budget_tokens, wanted.budget_tokens)
    notes = budget.take("notes", _NOTES_SHARE, _notes(wanted, actor))[::-1]
    given = budget.take("profile", _GIVEN_SHARE, _given(wanted))
    digest = budget.take("digest", _DIGEST_SHARE, _digest(family, wanted) if family and wanted.digest else [])
    recalled, extras = _memory(wanted, family, budget.left, actor)
    spare = budget.left - estimate_tokens(recalled.packed.prompt)
    similar = similar_episodes.for_recall(family, wanted, spare, recalled.packed) if family else NOTHING
    middle = [*recalled.packed.blocks, *similar.blocks]
    blocks = [*(block for _, block in given), *middle, *(block for _, block in (*digest, *notes))]
    beside = receipts.Extras(
        notes=[note.pk for note, _ in notes],
        examples=[episode["id"] for episode in similar.episodes],
        conversations=[conversation["id"] for conversation, _ in digest],
    )
    return (
        recalled.described()
        | extras
        | {
            "episodes": [*recalled.packed.episodes, *similar.episodes],
            "notes": [serialize_note(note) for note, _ in notes],
            "digest": [conversation for conversation, _ in digest],
            "cut_short": budget.cut_short,
            "prompt": prompt.frame(blocks),
            "receipt": receipts.issue(actor.project.pk, recalled.packed.version_ids, beside),
        }
    )


def _opted_in(wanted: RecallIn, actor: Actor) -> Family | None:
    """Rule 1: raw episodes, and digests of them, need the family's opt-in."""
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


def _memory(
    wanted: RecallIn, family: Family | None, tokens: float, actor: Actor
) -> tuple[serve_memories.Recalled, dict[str, Any]]:
    if wanted.episodes_only:
        return serve_memories.Recalled(NOTHING, 0, receipts.issue(actor.project.pk, [])), {}
    within = wanted.model_copy(
        update={"budget_tokens": tokens * (1 - _EXAMPLES_SHARE * bool(wanted.examples))}
    )
    if not (wanted.two_stage and family):
        return serve_memories.recall(within, actor=actor), {}
    choice = selector.choose(family, wanted, actor=actor)
    # Recalled afresh: a revert made while the model was thinking must hold.
    return serve_memories.recall(within, actor=actor, only=choice.memories), {"two_stage": choice.outcome}


def _notes(wanted: RecallIn, actor: Actor) -> Iterable[tuple[Note, str]]:
    """Newest first, so that it is the oldest that do not fit."""
    if wanted.session is not None:
        for note in session_notes(wanted.session, wanted.subject, actor=actor).filter(path=None).reverse():
            if note.family == wanted.family or note.every_family:
                condition = f"\nApplies when: {note.applies_when}" if note.applies_when else ""
                yield note, prompt.plain_block("session_note", note.text + condition, ' status="unreviewed"')


def _given(wanted: RecallIn) -> Iterable[tuple[None, str]]:
    for tag, fields in (("user_profile", wanted.profile), ("session_metadata", wanted.session_metadata)):
        if fields:
            yield None, prompt.plain_block(tag, "\n".join(f"{k}: {as_text(v)}" for k, v in fields.items()))


def _digest(family: Family, wanted: RecallIn) -> Iterable[tuple[dict[str, Any], str]]:
    """The user's own opening words, and never the assistant's. One line for each session."""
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
