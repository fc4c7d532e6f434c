"""Starts runs automatically, as each family's policy says."""

from collections.abc import Iterable
from datetime import timedelta

from django.db.models import TextField
from django.db.models.functions import Cast

from memoryreview.core.access import Actor
from memoryreview.core.audit.log import Log, write
from memoryreview.learning import scheduling
from memoryreview.learning.scheduling import backlogs, has_backlog
from memoryreview.learning.strategies import STRATEGIES
from memoryreview.learning.strategies.base import Backlog
from memoryreview.models import Family
from memoryreview.schemas.consolidations import ConsolidationIn
from memoryreview.schemas.families import Policy
from memoryreview.vocabulary import EVERY_FAMILY, FAILURES, UNFINISHED

_DEFAULT_THRESHOLDS = {"hours": 24, "episodes": 20, "tokens": 30_000}


def sweep() -> None:
    """Start a run for each subject whose backlog has reached its family's trigger."""
    chosen = Family.objects.alias(raw=Cast("settings", TextField())).filter(raw__contains='"trigger":')
    for family in chosen.exclude(name=EVERY_FAMILY).select_related("project"):
        policy = family.policy
        room = scheduling.MAX_RUNS_AT_ONCE - family.consolidations.filter(state__in=UNFINISHED).count()
        if (
            policy.trigger in ("manual", "session_end")
            or room <= 0
            or scheduling.model_problem(policy.strategy, policy.mode)
        ):
            continue
        due = [
            who
            for who, backlog in backlogs(family, STRATEGIES[policy.strategy]).items()
            if _is_due(policy, backlog)
        ]
        if due:
            with write(Actor.system(family.project, "trigger")) as log:
                _start(log, family, due[:room])


def _is_due(policy: Policy, backlog: Backlog) -> bool:
    if policy.trigger == "strategy":
        return STRATEGIES[policy.strategy].due(backlog)
    waited = {
        "hours": backlog.waited / timedelta(hours=1),
        "episodes": backlog.episodes,
        "tokens": backlog.tokens,
    }
    return waited[policy.trigger] >= (policy.trigger_after or _DEFAULT_THRESHOLDS[policy.trigger])


def takes_notes(family: Family) -> bool:
    """Return whether a session's durable notes go through the strategy, rather than straight to review."""
    return (
        _at_session_end(family.policy)
        and family.policy.strategy == "notes"
        and family.policy.mode != "episodic"
    )


def session_ended(log: Log, families: Iterable[Family], subject: str | None) -> None:
    for family in families:
        policy = family.policy
        if _at_session_end(policy) and not scheduling.model_problem(policy.strategy, policy.mode):
            who = None if policy.strategy == FAILURES else subject
            _start(log, family, [who] if has_backlog(family, STRATEGIES[policy.strategy], who) else [])


def _at_session_end(policy: Policy) -> bool:
    return policy.trigger == "session_end" or (policy.trigger, policy.strategy) == ("strategy", "notes")


def _start(log: Log, family: Family, subjects: list[str | None]) -> None:
    for subject in subjects:
        scheduling.start(log, family, subject, ConsolidationIn(family=family.name))
