"""Chooses what a study runs on, or explains why it cannot run."""

from collections import Counter

from memoryreview.evidence.replay import case_selection, statistic
from memoryreview.models import Case, Family, Head, Source, Study, Trial, Version
from memoryreview.models.queries import among
from memoryreview.schemas.replays import Plan
from memoryreview.schemas.studies import StudyKind
from memoryreview.studies import states
from memoryreview.studies.queries import last_curve

# Each memory left out costs a replay and raises the bar. Past this limit, the least served are skipped.
MAX_LEFT_OUT = 100


def choose_cases(family: Family) -> list[Case]:
    """Choose as many cases as a proposal's replay would. Guards count too, since harm often shows there."""
    cited = Source.objects.filter(version__memory__family=family)
    order, policy = case_selection.held_out(family, cited), family.policy
    chosen = {
        *[case.pk for case in order if not case.guard][: policy.max_cases],
        *[case.pk for case in order if case.guard][: policy.max_guards],
    }
    return [case for case in order if case.pk in chosen]


def problem(family: Family, good: int | None = None, bad: int | None = None) -> str | None:
    """Return why there is nothing to study, or None. The answer does not depend on this process's model."""
    if reason := case_selection.setup_problem(family):
        return reason
    if not family.cases.filter(removed=False, step=None).exists():
        return "This family has only step cases, and a study needs whole tasks. Add some cases."
    if not (cases := choose_cases(family)):
        return "No case is held out: each is on a task that a memory was drawn from. Add other cases."
    versions = states.versions_for(family, Case.objects.filter(pk__in=[case.pk for case in cases]))
    if not versions.exists():
        return "This family has had no memory that its cases would be served."
    between = versions.filter(seq__gt=good or 0)
    if not (between if bad is None else between.filter(seq__lte=bad)).exists():
        return "The family's memory did not change between those two points."
    return None


def freeze_plan(study: Study) -> str | None:
    """Fix the study's method, cases and end point. Return the reason if that cannot be done."""
    family, replay = study.family, study.replay
    if reason := case_selection.family_problem(family) or problem(family, study.good, study.bad):
        return reason
    seq = Head.objects.get(project=study.project_id).seq
    replay.plan = Plan(
        method=case_selection.method_for(family),
        repeats=family.policy.repeats,
        attempt=1,
        bar=statistic.BAR,
        seq=seq,
    )
    replay.frozen = replay.plan.model_dump()
    Trial.objects.bulk_create(
        Trial(replay=replay, case=case, position=position, guard=False, reused=False, arms={})
        for position, case in enumerate(choose_cases(family), 1)
    )
    study.served, study.landmarks = _served(study), _landmarks(family)
    if study.kind == StudyKind.LEAVE_ONE_OUT and not study.served:
        return "This family's cases are served no memory now, so there is nothing to leave out."
    return None


def _served(study: Study) -> list[str]:
    """Return the versions that the study's cases are served now, newest first."""
    seq = study.replay.plan.seq
    now = states.MemoryState(study.family, states.at(seq), now=seq, expiry_at=study.created_at)
    cases = states.cases_of(study).only("task", "subject")
    uses = Counter(pk for case in cases for pk in now.recall(case).version_ids)
    newest = sorted(among(Version.objects.only("seq"), "pk", uses), key=lambda version: -version.seq)
    kept = set(sorted(newest, key=lambda version: -uses[version.pk])[:MAX_LEFT_OUT])
    return [version.pk for version in newest if version in kept]


def _landmarks(family: Family) -> list[int]:
    """Return the last curve's peak and end, so that a later curve cannot miss a known peak."""
    curve = last_curve(family)
    points = [reading for reading in curve.report.readings if reading.seq] if curve else []
    if not points:
        return []
    peak, end = (
        max(points, key=lambda each: (each.score, each.seq)),
        max(points, key=lambda each: each.seq or 0),
    )
    return [reading.seq for reading in (peak, end) if reading.seq]
