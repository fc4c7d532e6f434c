"""Finds patterns and the lessons that answer them, and mutes patterns."""

from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from django.db.models import Prefetch, QuerySet, prefetch_related_objects

from memoryreview.core.access import PEOPLE, REVIEWERS, Actor
from memoryreview.core.audit.log import write
from memoryreview.learning.patterns.rates import Rate, direction, load_histories
from memoryreview.lib.errors import NotFound
from memoryreview.lib.text.cleaning import clean
from memoryreview.models import Diagnosis, Family, Pattern, Proposal
from memoryreview.vocabulary import SERVES_TEXT, Outcome, PatternKind, State

_RECENT_FAILURES = 200


def largest_first(family: Family, *, muted: bool = False) -> QuerySet[Pattern]:
    # `muted=False` would compile to `NOT muted`, for which SQLite does not use the index.
    return family.patterns.filter(muted__in=[muted]).order_by("-episodes", "pk")


def get_pattern(pattern_id: str, *, actor: Actor) -> Pattern:
    actor.require(PEOPLE)
    pattern = actor.scope(Pattern.objects.select_related("family")).filter(pk=clean(pattern_id)).first()
    if pattern is None:
        raise NotFound("There is no such pattern.")
    return pattern


def set_muted(pattern_id: str, muted: bool, *, actor: Actor) -> Pattern:
    """A muted pattern is still counted, but is hidden from lists and gets no drafted lesson."""
    actor.require(REVIEWERS)
    with write(actor) as log:
        pattern = get_pattern(pattern_id, actor=actor)
        if pattern.muted != muted:
            action = "pattern.muted" if muted else "pattern.unmuted"
            log.event(action, pattern.family_id, pattern.family, pattern=pattern.pk)
            pattern.muted = muted
            pattern.save(update_fields=["muted"])
    return pattern


def prefetch_proposals(patterns: list[Pattern]) -> None:
    """Load each pattern's proposals, newest first. Those that were withdrawn or erased are left out."""
    proposals = Proposal.objects.exclude(state=State.WITHDRAWN).filter(current__text__isnull=False)
    related = proposals.select_related("current", "decision", "memory__current").order_by("-seq")
    prefetch_related_objects(patterns, Prefetch("proposals", related))


def is_served(proposal: Proposal) -> bool:
    accepted = proposal.state in (State.APPROVED, State.DOWNGRADED)
    return accepted and proposal.memory is not None and proposal.memory.current.status in SERVES_TEXT


@dataclass(frozen=True)
class PatternReport:
    """A pattern with its rates and lessons, as the pages and the API show it."""

    pattern: Pattern
    rate: Rate
    bars: list[Rate]
    # The newest proposal for it, and the newest one whose memory agents are getting.
    proposal: Proposal | None
    served: Proposal | None
    # The rates before and since `served` was approved. For a diagnosis, `since` waits for newer ones.
    before: Rate | None
    since: Rate | None

    @property
    def trend(self) -> str | None:
        return direction(self.bars)


def report_on(family: Family, patterns: list[Pattern]) -> list[PatternReport]:
    prefetch_proposals(patterns)
    histories, reports = load_histories(family.pk, patterns), []
    has_undiagnosed = cache(partial(_has_undiagnosed_failures, family))
    for pattern in patterns:
        history, proposals = histories[pattern.pk], list(pattern.proposals.all())
        served, before, since = next(filter(is_served, proposals), None), None, None
        if served and served.decision:
            before = history.rate(before=served.decision.created_at)
            if not (pattern.kind == PatternKind.DIAGNOSIS and has_undiagnosed()):
                since = history.rate(since=served.decision.created_at)
        newest = proposals[0] if proposals else None
        reports.append(PatternReport(pattern, history.rate(), history.bars(), newest, served, before, since))
    return reports


def _has_undiagnosed_failures(family: Family) -> bool:
    """Until a failure is diagnosed it is in no such pattern, which would make any lesson look effective."""
    failures = family.episodes.filter(latest_outcome=Outcome.FAILURE, erased_seq=None, archived=False)
    states = failures.order_by("-seq").values_list("diagnosis__state", flat=True)[:_RECENT_FAILURES]
    return any(state not in (Diagnosis.State.GROUPED, Diagnosis.State.BLAMELESS) for state in states)


def serialize_pattern(report: PatternReport) -> dict[str, Any]:
    same = ("id", "kind", "tool", "summary", "fix", "muted", "examples")
    counts = ("episodes", "tasks", "subjects", "successes", "failures", "recovered")
    rates = {"rate": report.rate, "before": report.before, "since": report.since}
    return {
        **{name: getattr(report.pattern, name) for name in (*same, *counts)},
        **{name: rate and vars(rate) for name, rate in rates.items()},
        "trend": report.trend,
        "proposal": report.proposal and report.proposal.pk,
        "memory": report.served and report.served.memory_id,
    }
