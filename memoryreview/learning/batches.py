"""Chooses the episodes for one step of a run, and loads what the strategy is shown of them."""

from collections.abc import Iterator
from dataclasses import dataclass

from django.db.models import Exists, Max, OuterRef, Q, QuerySet
from django.utils import timezone

from memoryreview.learning.strategies import STRATEGIES
from memoryreview.learning.strategies.base import Line, ShownEpisode, ShownMemory, Strategy, StrategyContext
from memoryreview.lib.text.budget import clip, estimate_tokens, fair_share
from memoryreview.lib.text.conversation import as_text
from memoryreview.models import Case, Consolidation, Episode, Family, Proposal, Source
from memoryreview.recall.budget import pack
from memoryreview.recall.entries import IndexEntry
from memoryreview.recall.examples import shorten
from memoryreview.recall.index import Index
from memoryreview.recall.serve_memories import open_indexes
from memoryreview.vocabulary import SERVES_TEXT, Op, Origin, Outcome, State

# The task of the placeholder episode that holds a session's notes.
NOTES_TASK = "The notes of a session"
_MAX_CANDIDATES = 5000
# With fewer tasks than this there is none to spare.
_MIN_TASKS_TO_HOLD_BACK = 5
_MEMORY_SHARE = 0.4
_MAX_PROPOSALS, _PROPOSAL_TOKENS = 8, 50
# No episode is cut to less, even if a large batch then passes the budget.
_MIN_EPISODE_TOKENS = 60


@dataclass(frozen=True)
class Batch:
    """The episodes for one step, and those held back so that they can become replay cases."""

    episodes: list[str]
    held_back: list[str]
    unread: int
    # The run's cursor after this batch.
    cursor: int


def readable_episodes(family: Family, strategy: Strategy) -> QuerySet[Episode]:
    """Return the family's episodes that this strategy may learn from."""
    notes = Q(origin=Origin.CLAIM, task=NOTES_TASK) if strategy.name == "notes" else Q(pk=None)
    episodes = family.episodes.filter(Q(origin=None) | notes, erased_seq=None, archived=False)
    if strategy.successes_only:
        episodes = episodes.filter(latest_outcome=Outcome.SUCCESS)
    if strategy.keeps_facts:
        return episodes
    # A lesson drawn from a case's own task could not be tried on it.
    return episodes.filter(
        ~Exists(Case.objects.filter(family=family, removed=False, task_digest=OuterRef("task_digest")))
    )


def next_batch(run: Consolidation) -> Batch:
    strategy, policy = STRATEGIES[run.strategy], run.family.policy
    pool = readable_episodes(run.family, strategy).filter(subject=run.subject, seq__lte=run.seq)
    one_pass = run.schedule == "group" and not strategy.keeps_facts
    size = (
        policy.batch_episodes
        if one_pass
        else min(strategy.batch or policy.batch_episodes, policy.batch_episodes)
    )
    share = policy.holdout if not strategy.keeps_facts and _has_enough_tasks(pool) else 0
    new = pool.filter(seq__gt=run.cursor).order_by("-seq" if one_pass else "seq")
    rows = sorted(new.values_list("seq", "pk", "task_digest")[:_MAX_CANDIDATES])
    usable = [row for row in rows if not _is_held_back(row[2], share)]
    chosen = _spread(usable, size) if one_pass else usable[:size]
    more = not one_pass and (len(usable) > size or len(rows) == _MAX_CANDIDATES)
    cursor = (chosen or rows)[-1][0] if more else run.seq
    held = [pk for seq, pk, task in rows if seq <= cursor and _is_held_back(task, share)]
    earlier = (
        _earlier(pool.filter(seq__lte=run.cursor), share, size - len(chosen))
        if strategy.looks_back and chosen
        else []
    )
    unread = new.count() - len(chosen) - len(held) if one_pass else 0
    return Batch([*earlier, *(pk for _, pk, _ in chosen)], held, unread, cursor)


def _has_enough_tasks(pool: QuerySet[Episode]) -> bool:
    return (
        len(pool.order_by().values("task_digest").distinct()[:_MIN_TASKS_TO_HOLD_BACK])
        == _MIN_TASKS_TO_HOLD_BACK
    )


def _is_held_back(task_digest: str | None, share: float) -> bool:
    """Decide by the task's digest, so that no later run and no repeat of the task shows it either."""
    return task_digest is not None and int(task_digest[:8], 16) < share * 16**8


def _spread(rows: list[tuple[int, str, str | None]], size: int) -> list[tuple[int, str, str | None]]:
    """Pick `size` rows evenly over time, ending with the newest."""
    return rows if len(rows) <= size else [rows[(n + 1) * len(rows) // size - 1] for n in range(size)]


def _earlier(episodes: QuerySet[Episode], share: float, count: int) -> list[str]:
    rows = episodes.order_by("-seq").values_list("pk", "task_digest")[: 10 * count]
    return [pk for pk, task in rows if not _is_held_back(task, share)][:count][::-1]


@dataclass(frozen=True)
class LoadedContext:
    context: StrategyContext
    versions: list[str]
    # The ids of everything whose text is in the context, so that an erasure can find the step.
    holds: list[str]


def load_strategy_context(run: Consolidation, episode_ids: list[str]) -> LoadedContext:
    """Load what the strategy is shown, within the family's `context_tokens`.

    This reads the recall index, so call it before the transaction writes a version.
    """
    family, budget = run.family, run.family.policy.context_tokens
    found = (
        Episode.objects.defer("search_text", "metadata")
        .prefetch_related("later_feedback")
        .in_bulk(episode_ids)
    )
    episodes = [found[pk] for pk in episode_ids]
    entries, left_out = _memories(
        run, " ".join((each.task or "")[:500] for each in episodes), budget * _MEMORY_SHARE
    )
    pending, rejected = (list(_recent_proposals(run, state)) for state in (State.PENDING, State.REJECTED))
    spent = sum(entry.tokens for entry in entries) + _PROPOSAL_TOKENS * (len(pending) + len(rejected)) // 2
    context = StrategyContext(
        family=family.name,
        description=family.policy.description,
        subject=run.subject,
        forced=run.mode == "force",
        now=timezone.now(),
        episodes=tuple(_fit_episodes(episodes, budget - spent)),
        memories=tuple(_shown_memories(entries)),
        memories_left_out=left_out,
        pending=tuple(_one_line(each.current.text) for each in pending),
        rejected=tuple(
            (_one_line(each.current.text), _one_line(each.decision.reason if each.decision else None))
            for each in rejected
        ),
    )
    versions = [entry.version_id for entry in entries]
    others = [pk for each in (*pending, *rejected) for pk in (each.pk, each.current_id)]
    return LoadedContext(context, versions, [*episode_ids, *versions, *others])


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


def _recent_proposals(run: Consolidation, state: State) -> Iterator[Proposal]:
    proposals = run.family.proposals.filter(subject=run.subject, state=state, current__text__isnull=False)
    yield from (
        proposals.exclude(op=Op.RETIRE)
        .select_related("current", "decision")
        .order_by("-seq")[:_MAX_PROPOSALS]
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
    """Return an episode as lines. The system prompt is omitted: it holds old memory, which is no evidence."""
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
