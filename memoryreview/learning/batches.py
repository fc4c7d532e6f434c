"""Which episodes a step is shown, and which are held back."""

from dataclasses import dataclass

from django.db.models import Exists, OuterRef, Q, QuerySet

from memoryreview.learning.strategies import STRATEGIES
from memoryreview.learning.strategies.base import Strategy
from memoryreview.models import Case, Consolidation, Episode, Family
from memoryreview.vocabulary import Origin, Outcome

# The task of the stand-in that holds a session's notes.
NOTES_TASK = "The notes of a session"
_CONSIDERED = 5000
# With fewer tasks than this there is none to spare.
_FEWEST_TO_HOLD_BACK = 5


@dataclass(frozen=True)
class Batch:
    episodes: list[str]
    held_back: list[str]
    unread: int
    # Where the run stands after it.
    cursor: int


def readable(family: Family, strategy: Strategy) -> QuerySet[Episode]:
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
    pool = readable(run.family, strategy).filter(subject=run.subject, seq__lte=run.seq)
    one_pass = run.schedule == "group" and not strategy.keeps_facts
    size = (
        policy.batch_episodes
        if one_pass
        else min(strategy.batch or policy.batch_episodes, policy.batch_episodes)
    )
    share = policy.holdout if not strategy.keeps_facts and _has_enough(pool) else 0
    new = pool.filter(seq__gt=run.cursor).order_by("-seq" if one_pass else "seq")
    rows = sorted(new.values_list("seq", "pk", "task_digest")[:_CONSIDERED])
    usable = [row for row in rows if not _is_held_back(row[2], share)]
    chosen = _spread(usable, size) if one_pass else usable[:size]
    more = not one_pass and (len(usable) > size or len(rows) == _CONSIDERED)
    cursor = (chosen or rows)[-1][0] if more else run.seq
    held = [pk for seq, pk, task in rows if seq <= cursor and _is_held_back(task, share)]
    earlier = (
        _earlier(pool.filter(seq__lte=run.cursor), share, size - len(chosen))
        if strategy.looks_back and chosen
        else []
    )
    unread = new.count() - len(chosen) - len(held) if one_pass else 0
    return Batch([*earlier, *(pk for _, pk, _ in chosen)], held, unread, cursor)


def _has_enough(pool: QuerySet[Episode]) -> bool:
    return (
        len(pool.order_by().values("task_digest").distinct()[:_FEWEST_TO_HOLD_BACK]) == _FEWEST_TO_HOLD_BACK
    )


def _is_held_back(task_digest: str | None, share: float) -> bool:
    """By the task, so that no later run and no second attempt shows it either."""
    return task_digest is not None and int(task_digest[:8], 16) < share * 16**8


def _spread(rows: list[tuple[int, str, str | None]], size: int) -> list[tuple[int, str, str | None]]:
    """Evenly over time, ending with the newest."""
    return rows if len(rows) <= size else [rows[(n + 1) * len(rows) // size - 1] for n in range(size)]


def _earlier(episodes: QuerySet[Episode], share: float, count: int) -> list[str]:
    rows = episodes.order_by("-seq").values_list("pk", "task_digest")[: 10 * count]
    return [pk for pk, task in rows if not _is_held_back(task, share)][:count][::-1]
