"""One step of a published strategy: it reads a batch of episodes, and files the strategy's drafts."""

from contextlib import suppress
from typing import Any

from memoryreview.core.access import Actor
from memoryreview.core.audit.log import Log
from memoryreview.evidence.replay.cases import add_episodes_as_cases
from memoryreview.learning.batches import next_batch
from memoryreview.learning.file_drafts import build_proposals, file_drafts
from memoryreview.learning.load_context import load_strategy_context
from memoryreview.learning.model_calls import UnusableAnswer
from memoryreview.learning.steps import RunStep, has_model
from memoryreview.learning.strategies import STRATEGIES
from memoryreview.learning.strategies.base import Result
from memoryreview.lib.errors import Refusal
from memoryreview.models import Consolidation, Episode, Proposal, Step
from memoryreview.review.decide_episode import switch
from memoryreview.vocabulary import Outcome, Progress, Role

_MAX_CASES = 100
_GIVEN_UP = "This is the second failure on these episodes, so later runs go on without them."


class StrategyStep(RunStep):
    def __init__(self, run: Consolidation) -> None:
        super().__init__(run)
        self.batch = next_batch(run)
        loaded = load_strategy_context(run, self.batch.episodes)
        self.context, self.result = loaded.context, Result()
        self.record.held_back, self.record.unread = self.batch.held_back[:_MAX_CASES], self.batch.unread
        self.record.versions, self.record.holds = loaded.versions, loaded.holds
        self._record_fates({})

    def call_model(self) -> None:
        strategy, context = STRATEGIES[self.run.strategy], self.context
        if self.run.mode == "episodic" or not context.episodes:
            return
        if strategy.without_model and not has_model():
            self.result = strategy.without_model(context)
        elif strategy.run:
            self.result = strategy.run(context, self.caller(**context.choices))
        if context.forced and not (self.result.drafts or context.memories):
            raise UnusableAnswer("The strategy was made to consolidate, and wrote nothing.")

    def before_saving(self) -> None:
        self.built = build_proposals(self.run, self.context, self.result.drafts)
        # Held-back episodes become cases, as the reviewer who asked, in time for the proposals' replays.
        if self.run.accept_cases:
            with suppress(Refusal):
                reviewer = Actor(self.run.project, self.run.actor, Role.REVIEWER)
                add_episodes_as_cases(self.record.held_back, actor=reviewer)

    def save(self, log: Log) -> list[Proposal]:
        result, shown = self.result, self.context.episodes
        filed, dropped = file_drafts(log, result.drafts, self.built)
        cited = {source.episode_id for proposal in filed for source in proposal.current.content.sources}
        archived = self._archive(log, {each.id for each in shown if each.label in result.archive} - cited)
        self._record_fates(dict.fromkeys(cited, "consolidated") | dict.fromkeys(archived, "archived"))
        self.why = {each.id: result.why[each.label] for each in shown if each.label in result.why}
        self.dropped = [*result.dropped, *dropped]
        self.run.cursor = self.batch.cursor
        return filed

    def fail(self, error: UnusableAnswer) -> None:
        """The cursor stays, so that the next run rereads these episodes, unless they have failed before."""
        super().fail(error)
        if _episodes_caused_failure(self.calls) and self._failed_here_before():
            self.run.error, self.run.cursor = f"{error} {_GIVEN_UP}", self.batch.cursor

    def _record_fates(self, fates: dict[str, str]) -> None:
        self.record.episodes = [
            {"id": each.id, "shortened": each.shortened, "fate": fates.get(each.id, "retained")}
            for each in self.context.episodes
        ]

    def _archive(self, log: Log, ids: set[str]) -> set[str]:
        """Archive the episodes, except any that is on hold, is cited by a memory, or recall may serve."""
        episodes = Episode.objects.filter(pk__in=ids, held=False).exclude(citations__version__isnull=False)
        if self.run.family.policy.serve_episodes:
            episodes = episodes.exclude(latest_outcome=Outcome.SUCCESS)
        if self.run.family.policy.serve_digest:
            episodes = episodes.filter(subject=None)
        spare = list(episodes.defer(*Episode.bulky))
        for episode in spare:
            switch(log, episode, "archive")
        return {episode.pk for episode in spare}

    def _failed_here_before(self) -> bool:
        run = self.run
        steps = Step.objects.filter(
            run__family=run.family, run__subject=run.subject, run__strategy=run.strategy
        )
        last = steps.exclude(run=run).select_related("run").order_by("-pk").first()
        if (
            last is None
            or last.run.state != Progress.ERROR
            or not _episodes_caused_failure((last.words or {}).get("calls", []))
        ):
            return False
        same_place = (last.run.cursor, last.run.selection) == (run.cursor, run.selection)
        return same_place and _GIVEN_UP not in (last.run.error or "")


def _episodes_caused_failure(calls: list[dict[str, Any]]) -> bool:
    """Return whether the model refused, or gave a complete but unusable answer. An outage does not count."""
    return bool(calls) and not calls[-1].get("model_at_fault", calls[-1]["answer"] is None)
