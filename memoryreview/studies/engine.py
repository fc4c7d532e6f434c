"""Runs a family's studies a batch at a time, taking turns with its proposals' replays."""

from bisect import bisect_right
from functools import partial

from memoryreview.core.access import Actor
from memoryreview.core.audit.log import Log, write
from memoryreview.evidence.replay import batches
from memoryreview.models import Family, Replay, Study
from memoryreview.recall import vectors
from memoryreview.review import replays, triage
from memoryreview.schemas.studies import Conclusion, Report, StudyKind
from memoryreview.studies import alarms, plan_study, remedies, search, states
from memoryreview.studies.queries import in_line
from memoryreview.studies.search import ScoresNeeded, SearchResult
from memoryreview.studies.trials import StudyTrials
from memoryreview.vocabulary import Progress, State

_ERASED = "The memory that it was about has been erased."


def advance_studies(family: Family) -> None:
    """Advance the family's replays and studies as far as possible now.

    This opens its own transactions, so call it outside any `write` block.
    """
    replays.advance_replays(family)
    while _take_turn(family):
        # A study that has ended may have proposed a fix.
        triage.check_revisions(
            family.proposals.filter(checked_seq=-1, state=State.PENDING, alarms__open=True)
        )
        replays.advance_replays(family)


def _take_turn(family: Family) -> bool:
    """End a study's batch, or begin its next. Return True if the family is then free to run something."""
    if not in_line(family).exists() or batches.batch_in_progress(family):
        return False
    with write(Actor.system(family.project, "replay")) as log:
        running = Replay.objects.filter(family=family, state=Progress.RUNNING).first()
        if running:
            return running.proposal_id is None and _end_batch(running)
        study = in_line(family).first()
        if study is None or not vectors.ensure_vectors(study.replay):
            return False
        _step(log, study)
        study.replay.save()
        study.save()
        return study.replay.state != Progress.RUNNING


def _end_batch(replay: Replay) -> bool:
    batches.check_runner(replay, replay.family)
    if replay.unfinished and not batches.waits_for_runs(replay):
        replay.state = Progress.QUEUED
        replay.save(update_fields=["state"])
    return replay.state != Progress.RUNNING


def _step(log: Log, study: Study) -> None:
    replay = study.replay
    if replay.frozen is not None:
        batches.check_runner(replay, study.family)
    elif reason := plan_study.freeze_plan(study):
        batches.end_with_error(replay, reason)
    if not replay.unfinished:
        return
    trials = StudyTrials(study)
    line = [states.at(seq) for seq in trials.history[bisect_right(trials.history, study.good or 0) - 1 :]]
    if len(line) < 2:
        batches.end_with_error(replay, _ERASED)
        return
    progress = Report(cases=trials.scores.cases, changes=len(line) - 1, readings=trials.readings())
    try:
        _finish(log, trials, _search(trials, line), progress)
    except ScoresNeeded as wanted:
        study.result = progress.model_dump(mode="json")
        trials.begin(log, wanted)
        replay.state = Progress.RUNNING if batches.waits_for_runs(replay) else Progress.QUEUED


def _search(trials: StudyTrials, line: list[str]) -> SearchResult:
    study = trials.study
    likely = [arm for arm in map(states.at, study.landmarks) if arm in line[:-1]]
    without = [states.without(pk) for pk in study.served]
    if study.kind == StudyKind.BISECT:
        return search.bisect(trials.scores, line, likely)
    if study.kind == StudyKind.LEAVE_ONE_OUT:
        return search.leave_one_out(trials.scores, line[-1], without)
    can_undo = partial(remedies.can_undo, study)
    return search.measure_curve(trials.scores, line, likely=likely, without=without, can_undo=can_undo)


def _finish(log: Log, trials: StudyTrials, found: SearchResult, progress: Report) -> None:
    study = trials.study
    # These can still raise to ask for more runs, so compute them before anything is written.
    falls = {
        "overall": trials.fall(found.overall),
        "narrowest": found.narrowest and trials.fall(found.narrowest),
        "below": {yardstick: trials.fall(pair) for yardstick, pair in found.below.items()},
    }
    study.report = progress.model_copy(update=falls | {"conclusion": found.conclusion})
    study.result, study.replay.state = study.report.model_dump(mode="json"), Progress.DONE
    if found.conclusion == Conclusion.CULPRIT and found.narrowest:
        study.culprit = remedies.find_culprit(study, found.narrowest)
    logged = {"kind": study.kind, "conclusion": found.conclusion, "culprit": study.culprit_id}
    log.event("study.finished", study.family_id, study.family, study=study.pk, **logged)
    if study.kind == StudyKind.CURVE:
        alarms.update_alarm(log, trials)
