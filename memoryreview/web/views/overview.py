"""The overview of a project or a family: is memory making its agents better?"""

from datetime import timedelta
from typing import Any, TypeVar

from django.db.models import Count, F, Max, Min, Model, Q, QuerySet
from django.http import HttpResponse
from django.shortcuts import render

from memoryreview.core.access import Actor
from memoryreview.core.families import get_family, visible_families
from memoryreview.core.trials import visible_trials
from memoryreview.models import (
    Alarm,
    DailyCount,
    Episode,
    Family,
    Memory,
    Pattern,
    Proposal,
    Recheck,
    Version,
)
from memoryreview.models.queries import unexpired
from memoryreview.review import falls, outcomes
from memoryreview.vocabulary import State, Status, TrialVerdict
from memoryreview.web.pages import Request, page, paginate, parse_int
from memoryreview.web.presenters.effects import effects_of
from memoryreview.web.presenters.success_chart import success_chart
from memoryreview.web.presenters.trials import TrialView

M = TypeVar("M", bound=Model)

_PERIODS, _FEWEST_TO_COMPARE = (30, 90), 10
_LISTED, _MEMORIES_ON_A_PAGE, _FAMILIES_LISTED, _MEMORIES_MARKED = 5, 10, 8, 200


class _Scope:
    """Selects the rows of one family, or of every family that the actor may see."""

    def __init__(self, actor: Actor, family: Family | None) -> None:
        self.actor, self.family = actor, family

    def __call__(self, rows: QuerySet[M], path: str = "family") -> QuerySet[M]:
        return rows.filter(**{path: self.family}) if self.family else self.actor.scope(rows, f"{path}__name")

    @property
    def days(self) -> QuerySet[DailyCount]:
        families = [self.family] if self.family else visible_families(actor=self.actor)
        return DailyCount.objects.filter(family__in=families, day__lte=outcomes.today())


@page()
def overview_page(request: Request, name: str | None = None) -> HttpResponse:
    actor = request.actor
    scope = _Scope(actor, get_family(name, actor=actor) if name else None)
    trials = scope(visible_trials(actor=actor))
    shared = scope(Memory.objects.filter(subject=None)).order_by("-changed_seq")
    served = shared.filter(unexpired("current__expires_at")).exclude(current__status=Status.RETIRED)
    window = paginate(request, served.select_related("current", "family"), size=_MEMORIES_ON_A_PAGE)
    patterns = scope(Pattern.objects.filter(muted__in=[False], episodes__gt=1)).select_related("family")
    running = list(map(TrialView, trials.filter(ended_seq=None).order_by("-seq")))
    ended = list(map(TrialView, trials.exclude(ended_seq=None).order_by("-ended_seq")[:_LISTED]))
    context = {
        "family": scope.family,
        **_success(scope, shared, parse_int(request.GET.get("days"))),
        **_needs_a_person(scope),
        "verdicts": trials.aggregate(
            helped=Count("pk", filter=_verdicts(TrialVerdict.BETTER, TrialVerdict.WORSE)),
            harmed=Count("pk", filter=_verdicts(TrialVerdict.WORSE, TrialVerdict.BETTER)),
        ),
        "trials": [*running, *ended][: max(len(running), _LISTED)],
        "uneven": [each for each in running if each.figures.is_uneven],
        "patterns": patterns.order_by("-episodes")[:_LISTED],
        "effects": effects_of(window.rows, trials),
        "window": window,
    }
    return render(request, "overview/family.html" if name else "overview/project.html", context)


def _verdicts(of_a_proposal: TrialVerdict, of_a_withholding: TrialVerdict) -> Q:
    return Q(withheld=None, verdict=of_a_proposal) | Q(proposal=None, verdict=of_a_withholding)


def _success(scope: _Scope, shared: QuerySet[Memory], period: int) -> dict[str, Any]:
    """The figures end on the last day that has episodes, so that an imported history shows too."""
    days, period = scope.days, period if period in _PERIODS else _PERIODS[0]
    if (last := days.aggregate(last=Max("day"))["last"]) is None:
        return {}
    weeks = [days.filter(outcomes.in_week(day)) for day in (last, last - outcomes.WEEK)]
    now, before = (outcomes.totals_by(week, "family__name") for week in weeks)
    week, week_before = (sum(each.values(), outcomes.Counts()) for each in (now, before))
    changes = Version.objects.filter(memory__in=shared.values("pk")[:_MEMORIES_MARKED])
    span = last - timedelta(days=period - 1), last
    busiest = sorted(now, key=lambda key: -now[key].episodes)[:_FAMILIES_LISTED]
    return {
        "last_day": last,
        "is_current": last >= outcomes.today() - timedelta(days=1),
        "week": week,
        "change": _change(week, week_before),
        "lacks_outcomes": 2 * week.known < week.episodes,
        "lacks_receipts": 2 * week.with_receipt < week.episodes,
        "success": success_chart(
            days, scope(Episode.objects.filter(origin=None)), changes, span, scope.actor
        ),
        "period": period,
        "periods": _PERIODS,
        "families": [(key[0], now[key], _change(now[key], before.get(key))) for key in busiest],
    }


def _change(now: outcomes.Counts, before: outcomes.Counts | None) -> float | None:
    if before is None or min(now.known, before.known) < _FEWEST_TO_COMPARE:
        return None
    return now.successes / now.known - before.successes / before.known


def _needs_a_person(scope: _Scope) -> dict[str, Any]:
    waiting = scope(Proposal.objects.filter(project=scope.actor.project, state=State.PENDING))
    rechecks = scope(Recheck.objects.filter(project=scope.actor.project, open=True), "memory__family")
    undecided = scope(visible_trials(actor=scope.actor)).filter(
        verdict__isnull=False, proposal__state=State.PENDING, proposal__current=F("revision")
    )
    return {
        "queue": waiting.aggregate(count=Count("created_at"), oldest=Min("created_at")),
        "rechecks": rechecks.exclude(cause=falls.CAUSE).count(),
        "falls": rechecks.filter(cause=falls.CAUSE)
        .select_related("version", "memory__family")
        .order_by("-seq")[:_LISTED],
        "undecided": list(map(TrialView, undecided.order_by("-ended_seq")[:_LISTED])),
        "alarms": scope(Alarm.objects.filter(open=True)).select_related("family")[:_LISTED],
    }
