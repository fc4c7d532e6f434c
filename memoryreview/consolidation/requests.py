"""Starting, finding and stopping runs."""

from django.db.models import Max, QuerySet
from django_q.tasks import async_task

from memoryreview.consolidation.backlog import backlogs
from memoryreview.consolidation.batches import readable
from memoryreview.consolidation.strategies import STRATEGIES
from memoryreview.core.access import PEOPLE, REVIEWERS, Actor
from memoryreview.core.audit.log import Log, write
from memoryreview.core.families import get_family
from memoryreview.lib import llm
from memoryreview.lib.errors import Conflict, NotFound
from memoryreview.lib.text.cleaning import clean
from memoryreview.models import Consolidation, Family
from memoryreview.models.fields import new_id
from memoryreview.schemas.consolidations import ConsolidationIn
from memoryreview.vocabulary import UNFINISHED, Progress

MOST_AT_ONCE = 20
FORCE_WARNING = (
    "Forced consolidation is what made agents worse in arXiv:2605.12978: a model that solved 19 of 19 tasks "
    "with no memory solved 10 after it. Replay these proposals before you approve them."
)
NO_MODEL = (
    "No model is set up. Start the server with MEMORYREVIEW_MODEL, and its _URL or _KEY. "
    "The strategies notes and awm work without one."
)


def visible_runs(*, actor: Actor) -> QuerySet[Consolidation]:
    actor.require(PEOPLE)
    return actor.scope(Consolidation.objects.select_related("family", "project"))


def get_run(run_id: str, *, actor: Actor) -> Consolidation:
    if (run := visible_runs(actor=actor).filter(pk=clean(run_id)).first()) is None:
        raise NotFound("There is no such run.")
    return run


def model_problem(strategy: str, mode: str) -> str | None:
    try:
        needless = mode == "episodic" or STRATEGIES[strategy].by_rules
        return None if needless or llm.configured("consolidator") else NO_MODEL
    except llm.ModelError as error:
        return str(error)


def start_runs(data: ConsolidationIn, *, actor: Actor, here: bool = False) -> list[Consolidation]:
    """With `here`, the caller will do the work itself, so no worker is woken."""
    actor.require(REVIEWERS)
    actor.require_family(data.family)
    with write(actor) as log:
        family = get_family(data.family, actor=actor)
        strategy = data.strategy or family.policy.strategy
        if problem := model_problem(strategy, data.mode or family.policy.mode):
            raise Conflict(problem)
        return [
            start(log, family, subject, data, again=True, here=here)
            for subject in _subjects(family, strategy, data)
        ]


def _subjects(family: Family, strategy: str, data: ConsolidationIn) -> list[str | None]:
    """Those with new episodes or, as someone has asked, the one whose episode came last."""
    episodes = readable(family, STRATEGIES[strategy])
    if data.subject is None and (waiting := list(backlogs(family, STRATEGIES[strategy], asked=True))):
        return waiting[:MOST_AT_ONCE]
    own = episodes if data.subject is None else episodes.filter(subject=data.subject)
    if latest := list(own.order_by("-seq").values_list("subject", flat=True)[:1]):
        return latest
    raise Conflict(
        f"This family has no episode that {strategy} can read"
        + (" for this subject." if data.subject else ".")
    )


def start(
    log: Log,
    family: Family,
    subject: str | None,
    data: ConsolidationIn,
    *,
    again: bool = False,
    here: bool = False,
) -> Consolidation:
    """A run that is under way for this subject serves instead. With `again`, old episodes will do."""
    policy = family.policy
    strategy = data.strategy or policy.strategy
    earlier = family.consolidations.filter(subject=subject, strategy=strategy, erased=False)
    if busy := earlier.filter(state__in=UNFINISHED).first():
        return busy
    cursor = earlier.exclude(mode="episodic").aggregate(last=Max("cursor", default=0))["last"]
    if again and not readable(family, STRATEGIES[strategy]).filter(subject=subject, seq__gt=cursor).exists():
        cursor = 0
    chosen = {
        "strategy": strategy,
        "mode": data.mode or policy.mode,
        "schedule": data.schedule or policy.schedule,
    }
    entry = log.event("consolidation.started", family.pk, family, run=(pk := new_id("con")), **chosen)
    if not here:
        wake(pk)
    return Consolidation.objects.create(
        pk=pk,
        project=log.actor.project,
        family=family,
        subject=subject,
        seq=entry.seq,
        created_at=log.now,
        actor=log.actor.name,
        accept_cases=data.accept_cases,
        cursor=cursor,
        free_at=log.now,
        **chosen,
    )


def wake(run_id: str) -> None:
    async_task("memoryreview.tasks.consolidate", run_id, timeout=llm.TASK_SECONDS)


def stop_run(run_id: str, *, actor: Actor) -> Consolidation:
    """What it has filed stays."""
    actor.require(REVIEWERS)
    with write(actor) as log:
        run = get_run(run_id, actor=actor)
        if run.unfinished:
            log.event("consolidation.stopped", run.family_id, run.family, run=run.pk)
            run.state = Progress.STOPPED
            run.save(update_fields=["state"])
    return run
