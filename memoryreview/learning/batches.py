"""Chooses the episodes that a run may read, and those for its next step."""

from dataclasses import dataclass

from django.db.models import Exists, OuterRef, Q, QuerySet

from memoryreview.learning.strategies import STRATEGIES
from memoryreview.learning.strategies.base import Strategy
from memoryreview.models import Case, Consolidation, Episode, Family
from memoryreview.models.queries import where
from memoryreview.schemas.consolidations import Selection
from memoryreview.vocabulary import Origin, Outcome

# The task of the placeholder episode that holds a session's notes.
NOTES_TASK = "The notes of a session"
_MAX_CANDIDATES = 5000
# With fewer tasks than this there is none to spare.
_MIN_TASKS_TO_HOLD_BACK = 5


@dataclass(frozen=True)
class Batch:
    """The episodes for one step, and those held back so that they can become replay cases."""

    episodes: list[str]
    held_back: list[str]
    unread: int
    # The run's cursor after this batch.
    cursor: int


def readable_episodes(
    family: Family, strategy: Strategy, selection: Selection | None = None
) -> QuerySet[Episode]:
    """Return the family's episodes that this strategy may learn from, within the selection's limits."""
    notes = Q(origin=Origin.CLAIM, task=NOTES_TASK) if strategy.name == "notes" else Q(pk=None)
    episodes = family.episodes.filter(Q(origin=None) | notes, erased_seq=None, archived=False)
    if selection:
        episodes = where(
            episodes,
            occurred_at__gte=selection.since,
            occurred_at__lte=selection.until,
            latest_outcome=selection.outcome,
            pk__in=selection.episodes,
            occurrences__pattern=selection.pattern,
        )
    if strategy.successes_only:
        episodes = episodes.filter(latest_outcome=Outcome.SUCCESS)
    if strategy.keeps_facts:
        return episodes
    # A lesson drawn from a written case's own task could not be tried on it.
    written = Case.objects.filter(family=family, removed=False, step=None)
    return episodes.filter(~Exists(written.filter(task_digest=OuterRef("task_digest"))))


def selection_of(run: Consolidation) -> Selection:
    return Selection.read(run.selection or {})


def next_batch(run: Consolidation) -> Batch:
    strategy, policy = STRATEGIES[run.strategy], run.family.policy
    pool = readable_episodes(run.family, strategy, selection_of(run)).filter(
        subject=run.subject, seq__lte=run.seq
    )
    one_pass = run.schedule == "group" and not strategy.keeps_facts
    size = (
        policy.batch_episodes
        if one_pass
        else min(strategy.batch or policy.batch_episodes, policy.batch_episodes)
    )
    # Episodes that were chosen one by one are all read.
    may_hold_back = not (strategy.keeps_facts or selection_of(run).episodes)
    share = policy.holdout if may_hold_back and _has_enough_tasks(pool) else 0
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
