"""Starts and stops studies, on request or when a family's curve is due."""

import json
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import Exists, Min, OuterRef
from django.utils import timezone

from memoryreview.core.access import REVIEWERS, Actor
from memoryreview.core.audit.log import Log, write
from memoryreview.core.audit.queries import moment
from memoryreview.core.families import get_family
from memoryreview.evidence.replay import case_selection, statistic
from memoryreview.lib.errors import Conflict, Invalid
from memoryreview.models import Case, Chore, Event, Family, Replay, Study
from memoryreview.models.fields import new_id
from memoryreview.schemas.studies import StudyIn, StudyKind, Trigger
from memoryreview.studies import engine, plan_study, states
from memoryreview.studies.queries import get_study, in_line, last_begun, open_alarm
from memoryreview.vocabulary import Outcome, Progress

_SWEEP_INTERVAL = timedelta(minutes=1)
# The wait after a curve that ended in error, and between two curves triggered by live outcomes.
_PAUSE = timedelta(days=1)
_RECENT, _EARLIER, _EPISODES_READ = 50, 200, 2_000


class StartedStudy(NamedTuple):
    study: Study
    # False if an equal study was already in progress.
    created: bool


def start_study(data: StudyIn, *, actor: Actor, here: bool = True) -> StartedStudy:
    """Queue a study and start it. With `here=False`, leave the start to a server, which has its own model."""
    actor.require(REVIEWERS)
    actor.require_family(data.family)
    with write(actor) as log:
        family = get_family(data.family, actor=actor)
        good, bad = (None if end is None else moment(end, actor=actor).seq for end in (data.good, data.bad))
        if good is not None and bad is not None and good >= bad:
            raise Invalid("This must be earlier than the bad point.", field="good")
        if reason := (here and case_selection.family_problem(family)) or plan_study.problem(
            family, good, bad
        ):
            raise Conflict(reason)
        if equal := in_line(family).filter(kind=data.kind, good=good, bad=bad).first():
            Replay.objects.filter(study=equal).update(asked=True)
        study = equal or queue(log, family, data.kind, Trigger.ASKED, good, bad)
    if here:
        engine.advance_studies(family)
    return StartedStudy(get_study(study.pk, actor=actor), created=equal is None)


def stop_study(study_id: str, *, actor: Actor) -> Study:
    """Stop a study. Its answers are kept, so starting the same study again resumes it."""
    actor.require(REVIEWERS)
    with write(actor) as log:
        study = get_study(study_id, actor=actor)
        if not study.replay.unfinished:
            raise Conflict("This study has already ended.")
        log.event("study.stopped", study.family_id, study.family, study=study.pk)
        study.replay.state = Progress.STOPPED
        study.replay.save(update_fields=["state"])
    return study


def queue(
    log: Log,
    family: Family,
    kind: StudyKind,
    trigger: Trigger,
    good: int | None = None,
    bad: int | None = None,
) -> Study:
    replay = Replay(id=new_id("rpl"), family=family, asked=trigger == Trigger.ASKED)
    study = Study(
        id=new_id("std"), family=family, replay=replay, kind=kind, trigger=trigger, good=good, bad=bad
    )
    entry = log.event("study.queued", family.pk, family, study=study.pk, kind=kind, trigger=trigger)
    entry.save(replay)
    return entry.save(study)


def sweep() -> None:
    if not Chore.claim("studies", _SWEEP_INTERVAL):
        return
    has_cases = Exists(Case.objects.filter(family=OuterRef("pk"), removed=False, step=None))
    # The demo's answers are a recording, which holds none for a study.
    for family in Family.objects.filter(has_cases, project__is_demo=False).select_related("project"):
        start_curve_if_due(family)


def start_curve_if_due(family: Family) -> Study | None:
    """Start a curve if one is due."""
    if _trigger(family) is None or case_selection.family_problem(family) or plan_study.problem(family):
        return None
    with write(Actor.system(family.project, "replay")) as log:
        trigger = _trigger(family)
        study = queue(log, family, StudyKind.CURVE, trigger) if trigger else None
    engine.advance_studies(family)
    return study


def next_due(family: Family) -> datetime | None:
    policy, last = family.policy, last_begun(family)
    if not policy.watch_days or policy.runner is None:
        return None
    if last and last.replay.state == Progress.ERROR:
        return last.created_at + _PAUSE
    since = last.created_at if last else _ready_since(family)
    return since and since + timedelta(days=policy.watch_days)


def _trigger(family: Family) -> Trigger | None:
    due, last, now = next_due(family), last_begun(family), timezone.now()
    if due is None or (last and last.replay.unfinished):
        return None
    if due <= now:
        return Trigger.SCHEDULE
    if last and open_alarm(family) and changes_since(last):
        return Trigger.CHANGE
    if last and last.trigger == Trigger.OUTCOMES and now < last.created_at + _PAUSE:
        return None
    return Trigger.OUTCOMES if _outcomes_fell(family, since=last.seq if last else 0) else None


def changes_since(study: Study) -> int:
    """Count the changes to the family's memory that the study did not see."""
    family = study.family
    seen = study.replay.plan.seq if study.replay.frozen else study.seq
    versions = states.versions_for(family, family.cases.filter(removed=False, step=None))
    return versions.filter(seq__gt=seen).values("seq").distinct().count()


def _ready_since(family: Family) -> datetime | None:
    """Return when the family first had both a runner and a case."""
    first_case: datetime | None = family.cases.filter(step=None).aggregate(first=Min("created_at"))["first"]
    policies = Event.objects.filter(project=family.project_id, action="family.changed", target=family.pk)
    bodies = policies.order_by("-seq").values_list("at", "body")
    got_runner = next((at for at, body in bodies if "runner" in json.loads(body)["data"]["fields"]), None)
    return first_case and got_runner and max(first_case, got_runner)


def _outcomes_fell(family: Family, *, since: int) -> bool:
    """Return whether episodes after `since` succeed significantly less often than those before them."""
    newest = family.episodes.order_by("-seq").values_list("seq", "latest_outcome")[:_EPISODES_READ]
    known = [
        (seq, float(outcome == Outcome.SUCCESS)) for seq, outcome in newest if outcome != Outcome.UNKNOWN
    ]
    recent = [success for seq, success in known[: min(_RECENT, len(known) // 2)] if seq > since]
    usual, _ = statistic.score_interval([success for _, success in known[len(recent) :][:_EARLIER]])
    return statistic.evidence([usual - success for success in recent]) >= statistic.BAR
