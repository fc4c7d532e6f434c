"""What a study will run on, and why it cannot."""

from collections import Counter

from memoryreview.evidence.replay import case_selection, statistic
from memoryreview.models import Case, Family, Head, Source, Study, Trial, Version
from memoryreview.models.queries import among
from memoryreview.schemas.replays import Plan
from memoryreview.schemas.studies import StudyKind
from memoryreview.studies import states
from memoryreview.studies.queries import last_curve

# Each costs a replay and raises the bar. Beyond this, those that the fewest cases get are passed over.
MOST_LEFT_OUT = 100


def choose_cases(family: Family) -> list[Case]:
    """As many as a proposal's replay would take. Guards count like any other: harm often shows there."""
    cited = Source.objects.filter(version__memory__family=family)
    order, policy = case_selection.held_out(family, cited), family.policy
    chosen = {
        *[case.pk for case in order if not case.guard][: policy.max_cases],
        *[case.pk for case in order if case.guard][: policy.max_guards],
    }
    return [case for case in order if case.pk in chosen]


def problem(family: Family, good: int | None = None, bad: int | None = None) -> str | None:
    """Why there is nothing to study here, whichever process would run it."""
    if reason := case_selection.setup_problem(family):
        return reason
    if not (cases := choose_cases(family)):
        return "No case is held out: each is on a task that a memory was drawn from. Add other cases."
    versions = states.versions_for(family, Case.objects.filter(pk__in=[case.pk for case in cases]))
    if not versions.exists():
        return "This family has had no memory that its cases would be served."
    between = versions.filter(seq__gt=good or 0)
    if not (between if bad is None else between.filter(seq__lte=bad)).exists():
        return "The family's memory did not change between those two points."
    return None


def freeze(study: Study) -> str | None:
    """Fix the method, the cases and the end of history. Returns why that cannot be done, if so."""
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
    seq = study.replay.plan.seq
    now = states.State(study.family, states.at(seq), now=seq, expiry_at=study.created_at)
    cases = states.cases_of(study).only("task", "subject")
    uses = Counter(pk for case in cases for pk in now.recall(case).version_ids)
    newest = sorted(among(Version.objects.only("seq"), "pk", uses), key=lambda version: -version.seq)
    kept = set(sorted(newest, key=lambda version: -uses[version.pk])[:MOST_LEFT_OUT])
    return [version.pk for version in newest if version in kept]


def _landmarks(family: Family) -> list[int]:
    """A peak that was seen once is never lost between the points of a later curve."""
    curve = last_curve(family)
    points = [reading for reading in curve.report.readings if reading.seq] if curve else []
    if not points:
        return []
    peak, end = (
        max(points, key=lambda each: (each.score, each.seq)),
        max(points, key=lambda each: each.seq or 0),
    )
    return [reading.seq for reading in (peak, end) if reading.seq]
