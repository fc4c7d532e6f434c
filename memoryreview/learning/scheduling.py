"""Starts, finds and stops consolidation runs, and measures the episodes that wait for one."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import timedelta
from typing import Any

from django.db.models import Case, Count, Max, Min, OuterRef, QuerySet, Subquery, Sum, Value, When
from django.db.models.functions import Coalesce, Length
from django.utils import timezone
from django_q.tasks import async_task

from memoryreview.core.access import PEOPLE, REVIEWERS, Actor
from memoryreview.core.audit.log import Log, write
from memoryreview.core.episodes.queries import ids_for
from memoryreview.core.families import get_family
from memoryreview.learning.batches import readable_episodes
from memoryreview.learning.steps import NO_MODEL
from memoryreview.learning.strategies import STRATEGIES
from memoryreview.learning.strategies.base import Backlog, Strategy
from memoryreview.lib import llm
from memoryreview.lib.errors import Conflict, Invalid, NotFound
from memoryreview.lib.text.cleaning import clean
from memoryreview.models import Consolidation, Episode, Family
from memoryreview.models.fields import new_id
from memoryreview.models.queries import where
from memoryreview.schemas.consolidations import ConsolidationIn, Selection
from memoryreview.vocabulary import FAILURES, UNFINISHED, Progress

# However large the family, only its newest episodes count towards a trigger.
_NEWEST = 20_000
_TOKENS_PER_CHARACTER = 0.3
RETRY_AFTER = timedelta(minutes=15)


def _runs(family: Family, strategy: Strategy, *, asked: bool = False) -> QuerySet[Any]:
    """Return the strategy's runs, annotated with `reach`: the last episode `seq` that each has covered.

    A failed run's episodes count as unread again after `RETRY_AFTER`, or at once if a person `asked`.
    """
    before = timezone.now() - (timedelta() if asked else RETRY_AFTER)
    reach = Case(When(state=Progress.ERROR, free_at__lte=before, then="cursor"), default="seq")
    return family.consolidations.filter(strategy=strategy.name, erased=False, selection=None).annotate(
        reach=reach
    )


def has_backlog(family: Family, strategy: Strategy, subject: str | None) -> bool:
    last = _runs(family, strategy).filter(subject=subject).aggregate(last=Max("reach", default=0))["last"]
    return (
        _of_subject(readable_episodes(family, strategy), strategy.name, subject).filter(seq__gt=last).exists()
    )


def _of_subject(episodes: QuerySet[Episode], strategy: str, subject: str | None) -> QuerySet[Episode]:
    """With no subject, `failures` reads everyone's episodes. The others read those that have none."""
    return episodes if strategy == FAILURES and subject is None else episodes.filter(subject=subject)


def backlogs(family: Family, strategy: Strategy, *, asked: bool = False) -> dict[str | None, Backlog]:
    """Return the unread episodes' totals for each subject, the longest waiting first."""
    floor = next(
        iter(family.episodes.order_by("-seq").values_list("seq", flat=True)[_NEWEST : _NEWEST + 1]), 0
    )
    episodes = readable_episodes(family, strategy).filter(seq__gt=floor)
    runs = _runs(family, strategy, asked=asked)
    last = Subquery(runs.filter(subject=OuterRef("subject")).order_by("-reach").values("reach")[:1])
    last_shared = runs.filter(subject=None).aggregate(last=Max("reach", default=0))["last"]
    shared = _of_subject(episodes, strategy.name, None).filter(seq__gt=last_shared)
    totals = {
        "count": Count("seq"),
        "size": Sum(Length("search_text")),
        "sessions": Count(Coalesce("session", "pk"), distinct=True),
        "since": Min("created_at"),
    }
    rows: list[Mapping[str, Any]] = [{"subject": None, **shared.aggregate(**totals)}]
    if strategy.name != FAILURES:
        personal = episodes.filter(subject__isnull=False, seq__gt=Coalesce(last, Value(0)))
        rows += personal.order_by().values("subject").annotate(**totals)
    return {
        row["subject"]: Backlog(
            row["count"],
            round(row["size"] * _TOKENS_PER_CHARACTER),
            row["sessions"],
            timezone.now() - row["since"],
        )
        for row in sorted((row for row in rows if row["count"]), key=lambda row: row["since"])
    }


MAX_RUNS_AT_ONCE = 20
FORCE_WARNING = (
    "Forced consolidation is what made agents worse in arXiv:2605.12978: a model that solved 19 of 19 tasks "
    "with no memory solved 10 after it. Replay these proposals before you approve them."
)
_NEEDS_MODEL = f"{NO_MODEL} The strategies failures, notes and awm work without one."


def visible_runs(*, actor: Actor) -> QuerySet[Consolidation]:
    actor.require(PEOPLE)
    return actor.scope(Consolidation.objects.select_related("family", "project"))


def get_run(run_id: str, *, actor: Actor) -> Consolidation:
    if (run := visible_runs(actor=actor).filter(pk=clean(run_id)).first()) is None:
        raise NotFound("There is no such run.")
    return run


def model_problem(strategy: str, mode: str) -> str | None:
    """Return why the strategy has no usable model, or None if it has one or needs none."""
    try:
        needless = mode == "episodic" or strategy == FAILURES or STRATEGIES[strategy].without_model
        return None if needless or llm.configured("consolidator") else _NEEDS_MODEL
    except llm.ModelError as error:
        return str(error)


def start_runs(data: ConsolidationIn, *, actor: Actor, here: bool = False) -> list[Consolidation]:
    """Start one run for each subject. With `here`, the caller does the work, so no task is queued."""
    actor.require(REVIEWERS)
    actor.require_family(data.family)
    with write(actor) as log:
        family = get_family(data.family, actor=actor)
        strategy = data.strategy or family.policy.strategy
        if problem := model_problem(strategy, data.mode or family.policy.mode):
            raise Conflict(problem)
        selection = resolve_selection(family, data, actor=actor)
        return [
            start(log, family, subject, data, selection=selection, allow_reread=True, here=here)
            for subject in _subjects(family, strategy, data.subject, selection)
        ]


def resolve_selection(family: Family, data: Selection, *, actor: Actor) -> Selection | None:
    """Return the limits with episodes named by id, or None if there are none. Raise if one is unknown."""
    given = data.model_dump(include=set(Selection.model_fields), exclude_none=True)
    if data.pattern and not family.patterns.filter(pk=data.pattern).exists():
        raise Invalid("This family has no such pattern.", field="pattern")
    if data.episodes:
        ids = ids_for(data.episodes, actor=replace(actor, families=frozenset([family.name])))
        if unknown := next((name for name in data.episodes if name not in ids), None):
            raise Invalid(f"This family has no episode {unknown!r}.", field="episodes")
        given["episodes"] = sorted({ids[name] for name in data.episodes})
    return Selection.read(given) if given else None


def _subjects(
    family: Family, name: str, subject: str | None, selection: Selection | None
) -> list[str | None]:
    """Return the subjects with new episodes or, if there are none, the subject of the latest episode."""
    if name == FAILURES:
        return [subject]
    episodes = where(readable_episodes(family, STRATEGIES[name], selection), subject=subject)
    newest = episodes.order_by("-seq").values_list("subject", flat=True)
    if selection:
        waiting = list(dict.fromkeys(newest[:_NEWEST]))
    else:
        waiting = [] if subject else list(backlogs(family, STRATEGIES[name], asked=True))
    if subjects := waiting[:MAX_RUNS_AT_ONCE] or list(newest[:1]):
        return subjects
    limits = " for this subject" * bool(subject) + " within these limits" * bool(selection)
    raise Conflict(f"This family has no episode that {name} can read{limits}.")


def start(
    log: Log,
    family: Family,
    subject: str | None,
    data: ConsolidationIn,
    *,
    selection: Selection | None = None,
    allow_reread: bool = False,
    here: bool = False,
) -> Consolidation:
    """Start a run, or return the unfinished one for this subject and selection.

    With `allow_reread`, it starts again from the first episode if there is no new one. A run with a selection
    always does, and has no effect on where other runs start.
    """
    policy = family.policy
    strategy = data.strategy or policy.strategy
    limits = selection and selection.model_dump(mode="json", exclude_none=True)
    earlier = family.consolidations.filter(subject=subject, strategy=strategy, erased=False, selection=limits)
    if busy := earlier.filter(state__in=UNFINISHED).first():
        return busy
    cursor = earlier.exclude(mode="episodic").aggregate(last=Max("cursor", default=0))["last"]
    unread = _of_subject(readable_episodes(family, STRATEGIES[strategy]), strategy, subject).filter(
        seq__gt=cursor
    )
    if selection or (allow_reread and strategy != FAILURES and not unread.exists()):
        cursor = 0
    mode = data.mode or policy.mode
    chosen = {
        "strategy": strategy,
        # `failures` cannot be forced, as it writes only about patterns that are there.
        "mode": "auto" if (strategy, mode) == (FAILURES, "force") else mode,
        "schedule": data.schedule or policy.schedule,
    }
    entry = log.event("consolidation.started", family.pk, family, run=(pk := new_id("con")), **chosen)
    if not here:
        enqueue(pk)
    return Consolidation.objects.create(
        pk=pk,
        project=log.actor.project,
        family=family,
        subject=subject,
        seq=entry.seq,
        created_at=log.now,
        actor=log.actor.name,
        accept_cases=data.accept_cases,
        selection=limits,
        cursor=cursor,
        free_at=log.now,
        **chosen,
    )


def enqueue(run_id: str) -> None:
    async_task("memoryreview.tasks.consolidate", run_id, timeout=llm.TASK_SECONDS)


def stop_run(run_id: str, *, actor: Actor) -> Consolidation:
    """Stop a run. The proposals that it has filed remain."""
    actor.require(REVIEWERS)
    with write(actor) as log:
        run = get_run(run_id, actor=actor)
        if run.unfinished:
            log.event("consolidation.stopped", run.family_id, run.family, run=run.pk)
            run.state = Progress.STOPPED
            run.save(update_fields=["state"])
    return run
