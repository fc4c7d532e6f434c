"""Loads what a strategy is shown in one step: episodes, instructions, memories and recent proposals."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile

from django.db.models import Max
from django.utils import timezone

from memoryreview.learning.strategies.base import Line, ShownEpisode, ShownMemory, StrategyContext
from memoryreview.lib.text.budget import clip, estimate_tokens, fair_share
from memoryreview.lib.text.conversation import as_text
from memoryreview.models import Consolidation, Episode, Family, Source
from memoryreview.recall.budget import pack
from memoryreview.recall.entries import IndexEntry
from memoryreview.recall.examples import shorten
from memoryreview.recall.index import Index
from memoryreview.recall.prompt import without_memory
from memoryreview.recall.serve_memories import open_indexes
from memoryreview.vocabulary import SERVES_TEXT, Op, State

_MEMORY_SHARE, _INSTRUCTIONS_SHARE = 0.4, 0.25
_MAX_PROPOSALS, _PROPOSAL_TOKENS = 8, 50
# No episode is cut to less, even if a large batch then passes the budget.
_MIN_EPISODE_TOKENS = 60


@dataclass(frozen=True)
class LoadedContext:
    context: StrategyContext
    versions: list[str]
    # The ids of everything whose text is in the context, so that an erasure can find the step.
    holds: list[str]


def load_strategy_context(run: Consolidation, episode_ids: list[str]) -> LoadedContext:
    """Load what the strategy is shown, within the run's budget.

    This reads the recall index, so call it before the transaction writes a version.
    """
    family, budget = run.family, run.budget
    found = (
        Episode.objects.defer("search_text", "metadata")
        .prefetch_related("later_feedback")
        .in_bulk(episode_ids)
    )
    episodes = [found[pk] for pk in episode_ids]
    entries, left_out = _memories(
        run, " ".join((each.task or "")[:500] for each in episodes), budget * _MEMORY_SHARE
    )
    recent = _recent_proposals(run.family, run.subject)
    instructions = Counter(map(instructions_of, episodes)).most_common(1)[0][0] if episodes else ""
    if estimate_tokens(instructions) > budget * _INSTRUCTIONS_SHARE:
        instructions = ""
    spent = sum(entry.tokens for entry in entries) + recent.tokens + estimate_tokens(instructions)
    context = StrategyContext(
        family=family.name,
        description=family.policy.description,
        subject=run.subject,
        forced=run.mode == "force",
        now=timezone.now(),
        episodes=tuple(_fit_episodes(episodes, budget - spent)),
        memories=tuple(_shown_memories(entries)),
        memories_left_out=left_out,
        instructions=instructions,
        pending=recent.pending,
        rejected=recent.rejected,
    )
    versions = [entry.version_id for entry in entries]
    return LoadedContext(context, versions, [*episode_ids, *versions, *recent.ids])


def instructions_of(episode: Episode) -> str:
    """Return the system prompt, without the memory that was served that day, which is no evidence."""
    opening = takewhile(lambda turn: turn.speaker == "system", episode.turns)
    return "\n\n".join(filter(None, (without_memory(turn.text) for turn in opening)))


def _memories(run: Consolidation, query: str, tokens: float) -> tuple[list[IndexEntry], int]:
    """Return the most relevant memories of the run's own subject that fit, and how many did not fit."""
    with open_indexes(run.project_id, run.family.name, run.subject, None) as indexes:
        index: Index = indexes[run.subject is not None].index
        serving_text = {entry.id for entry in index if entry.status in SERVES_TEXT}
        packed = pack(
            index,
            [],
            query=query,
            subject=run.subject,
            limit=100,
            budget_tokens=tokens,
            at=timezone.now(),
            only=serving_text,
        )
    return sorted(packed.memories, key=lambda entry: entry.born), len(serving_text) - len(packed.memories)


def _shown_memories(entries: list[IndexEntry]) -> Iterator[ShownMemory]:
    sources = Source.objects.filter(version__in=[entry.version_id for entry in entries]).order_by()
    newest = dict(sources.values_list("version").annotate(Max("episode__occurred_at")))
    for number, entry in enumerate(entries, 1):
        at = entry.created_at or timezone.now()
        yield ShownMemory(entry.id, f"M{number}", entry.version, entry.content, at, newest[entry.version_id])


@dataclass(frozen=True)
class _RecentProposals:
    """What is waiting and what was rejected, so that the model does not propose it again."""

    pending: tuple[str, ...]
    # Each text with the reason given.
    rejected: tuple[tuple[str, str], ...]
    # The ids of the proposals and their revisions.
    ids: list[str]

    @property
    def tokens(self) -> int:
        return _PROPOSAL_TOKENS * (len(self.pending) + len(self.rejected)) // 2


def _recent_proposals(family: Family, subject: str | None) -> _RecentProposals:
    proposals = family.proposals.filter(subject=subject, current__text__isnull=False).exclude(op=Op.RETIRE)
    newest = proposals.select_related("current", "decision").order_by("-seq")
    pending, rejected = (
        list(newest.filter(state=s)[:_MAX_PROPOSALS]) for s in (State.PENDING, State.REJECTED)
    )
    return _RecentProposals(
        tuple(_one_line(each.current.text) for each in pending),
        tuple(
            (_one_line(each.current.text), _one_line(each.decision.reason if each.decision else None))
            for each in rejected
        ),
        [pk for each in (*pending, *rejected) for pk in (each.pk, each.current_id)],
    )


def _one_line(text: str | None) -> str:
    return clip(" ".join((text or "").split()), _PROPOSAL_TOKENS)


def _fit_episodes(episodes: list[Episode], tokens: int) -> Iterator[ShownEpisode]:
    """Fit the episodes into `tokens`. Short ones stay whole, and long ones share the rest equally."""
    whole = [_steps(episode) for episode in episodes]
    share = max(
        fair_share([sum(estimate_tokens(step) + 1 for step in steps) for steps in whole], tokens),
        _MIN_EPISODE_TOKENS,
    )
    for number, (episode, steps) in enumerate(zip(episodes, whole, strict=True), 1):
        kept = shorten(steps, share)
        lines = tuple(_line(f"{number}.{n}", episode, step) for n, step in enumerate(kept, 1))
        yield ShownEpisode(
            episode.pk,
            str(number),
            episode.latest_outcome,
            episode.latest("score"),
            episode.occurred_at,
            episode.task_digest,
            lines,
            kept != steps,
            tuple(episode.turns),
        )


def _steps(episode: Episode) -> list[str]:
    """Return an episode as lines. The system prompt is omitted, as it is shown once for all."""
    turns = [turn for turn in episode.turns if turn.speaker != "system" and turn.kind != "thinking"]
    opens_with_task = episode.origin or (turns and turns[0].text == episode.task)
    said = [] if opens_with_task else [("task", episode.task or "")]
    for turn in turns:
        action = {"call": f"calls {turn.tool}", "result": f"{turn.tool or 'tool'} returns"}.get(turn.kind)
        said.append((action or turn.speaker, turn.text))
    said += [("correct answer", as_text(episode.expected)), ("feedback", episode.latest("feedback") or "")]
    normalized = (
        (" ".join(speaker.replace(":", " ").split()), " ".join(text.split())) for speaker, text in said
    )
    return [f"{speaker}: {text}" for speaker, text in normalized if text] or ["task: (empty)"]


def _line(line_id: str, episode: Episode, step: str) -> Line:
    speaker, colon, text = step.partition(": ")
    # The line that says steps were omitted has no id, so it cannot be cited.
    return Line(line_id, episode.pk, speaker, text) if colon else Line("", episode.pk, "", step)
