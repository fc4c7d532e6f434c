"""A study's trials: the scores so far, and the runs for those that are still needed."""

from bisect import bisect_left
from functools import cached_property
from itertools import takewhile
from statistics import fmean

from memoryreview.core.audit.log import Log
from memoryreview.evidence.replay import batches, statistic
from memoryreview.evidence.replay.batches import PromptStore
from memoryreview.evidence.replay.scores import run_ids
from memoryreview.lib.text.budget import estimate_tokens
from memoryreview.models import Case, Run, Study
from memoryreview.models.queries import in_batches
from memoryreview.schemas.studies import Fall, Reading
from memoryreview.studies import states
from memoryreview.studies.search import Pair, Scores, ScoresNeeded

# A proposal's replay never waits behind more than this many of a study's cases.
_MAX_BATCH = 50


class StudyTrials:
    def __init__(self, study: Study) -> None:
        self.study = study
        self.trials = list(study.replay.trials.all())
        ids = {pk for trial in self.trials for pk in run_ids(trial)}
        scored = in_batches(Run.objects.filter(score__isnull=False), "pk", ids)
        self._run_scores = {pk: score for runs in scored for pk, score in runs.values_list("pk", "score")}
        self._known = {arm: self._finished_prefix(arm) for arm in self.trials[0].arms}
        self.scores = Scores(len(self.trials), self._known)

    @cached_property
    def history(self) -> list[int]:
        """The `seq` of each change up to the study's end, after 0 for the empty start."""
        study, frozen_at = self.study, self.study.replay.plan.seq
        until = frozen_at if study.bad is None else min(study.bad, frozen_at)
        return [0, *states.changes_to(study.family, states.cases_of(study), until)]

    def begin(self, log: Log, wanted: ScoresNeeded) -> None:
        """Create the runs for the next batch of the scores that the search needs."""
        study, arm = self.study, wanted.arm
        batch = self.trials[len(self._known.get(arm, ())) : wanted.cases][:_MAX_BATCH]
        cases = Case.objects.only("task", "subject").in_bulk([trial.case_id for trial in batch])
        state = states.MemoryState(study.family, arm, now=study.replay.plan.seq, expiry_at=study.created_at)
        prompts = PromptStore(study.family)
        for trial in batch:
            packed = state.recall(cases[trial.case_id])
            holds = {*packed.version_ids, *(episode["id"] for episode in packed.episodes)}
            trial.arms[arm] = {
                "prompt": prompts.store(packed.prompt, holds),
                "tokens": estimate_tokens(packed.prompt),
            }
        batches.start_batch(log, study.replay, batch, only=arm)

    def readings(self) -> list[Reading]:
        # An interval is slow to compute, so a reading that has not changed is reused.
        taken = {(reading.arm, reading.cases): reading for reading in self.study.report.readings}
        return [
            taken.get((arm, len(scores))) or self._reading(arm, len(scores))
            for arm, scores in self._known.items()
            if scores
        ]

    def fall(self, pair: Pair) -> Fall:
        """Measure the drop on every case, because a test that stopped early overstates it."""
        drops = self.scores.drops(*pair)
        better, worse = (self._reading(arm, len(drops)) for arm in pair)
        low, high = statistic.interval(drops)
        return Fall(better=better, worse=worse, drop=fmean(drops), low=low, high=high)

    def _reading(self, arm: str, cases: int) -> Reading:
        scores, seq = self._known[arm][:cases], states.seq_of(arm)
        low, high = statistic.score_interval(scores)
        whole = self._known.get(states.at(self.history[-1])) if states.left_out(arm) else None
        return Reading(
            arm=arm,
            seq=seq,
            change=None if seq is None else bisect_left(self.history, seq),
            cases=cases,
            score=fmean(scores),
            low=low,
            high=high,
            tokens=round(fmean(trial.arms[arm]["tokens"] for trial in self.trials[:cases])),
            gain=fmean(scores) - fmean(whole[:cases]) if whole else None,
        )

    def _finished_prefix(self, arm: str) -> list[float]:
        runs = ((trial.runs or {}).get(arm, ()) for trial in self.trials)
        finished = takewhile(lambda ids: ids and all(pk in self._run_scores for pk in ids), runs)
        return [fmean(self._run_scores[pk] or 0 for pk in ids) for ids in finished]
