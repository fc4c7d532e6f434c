"""Picks a proposal's step cases and guards from its family's episodes, and stores each the first time."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice

from memoryreview.core.audit.log import Log
from memoryreview.evidence.replay import cut_steps, failing_steps
from memoryreview.lib.text import tool_definitions
from memoryreview.lib.text.budget import estimate_tokens
from memoryreview.lib.text.cleaning import digest
from memoryreview.lib.text.conversation import as_text
from memoryreview.lib.text.tool_calls import Call
from memoryreview.models import Case, Episode, Family, Proposal
from memoryreview.models.fields import new_id
from memoryreview.schemas.replays import RecordedStep
from memoryreview.vocabulary import Outcome

# Guards come from the family's newest episodes. Tools with no definition are inferred from the first few.
_EPISODES_SEARCHED, _EPISODES_READ, _EPISODES_FOR_TOOLS = 2000, 200, 50

Candidate = tuple[Episode, RecordedStep | None]


class StepCases:
    """Use it under the project's lock. It gives one case for each task, and none on the `taken` ones."""

    def __init__(self, log: Log, proposal: Proposal, taken: Iterable[str | None], *, has_judge: bool) -> None:
        self._log, self._proposal, self._has_judge = log, proposal, has_judge
        self._family, self._builder = proposal.family, StepCaseBuilder(proposal.family)
        self._used = failing_steps.used_tasks(proposal) | set(filter(None, taken))
        self._episodes = self._family.episodes.filter(task_digest__isnull=False).defer("search_text")

    def failures(self) -> list[Case]:
        return list(islice(self._cases(self._failing()), self._family.policy.max_cases))

    def guards(self) -> list[Case]:
        return list(islice(self._cases(self._working()), self._family.policy.max_guards))

    def _failing(self) -> Iterator[Candidate]:
        for occurrence in failing_steps.held_out_failures(self._proposal, has_judge=self._has_judge):
            if occurrence.task_key not in self._used:
                episode = self._episodes.get(pk=occurrence.episode_id)
                step = cut_steps.failed_step(episode, occurrence)
                yield episode, step if step.accepted or self._has_judge else None

    def _working(self) -> Iterator[Candidate]:
        """Calls to the failing tool come first, so that "never call this tool" cannot pass."""
        tools = {each.tool for each in failing_steps.patterns_of(self._proposal) if each.tool}
        newest = self._family.episodes.order_by("-seq").values("pk")[:_EPISODES_SEARCHED]
        recent = self._episodes.filter(pk__in=newest).exclude(latest_outcome=Outcome.FAILURE).order_by("-seq")
        if self._proposal.subject is not None:
            recent = recent.filter(subject=self._proposal.subject)
        for tool in sorted(tools):
            for episode in recent.filter(search_text__icontains=tool)[:_EPISODES_READ].iterator(20):
                yield episode, cut_steps.working_step(episode, {tool})
        for episode in recent[:_EPISODES_READ].iterator(20):
            yield episode, cut_steps.working_step(episode, set())

    def _cases(self, candidates: Iterable[Candidate]) -> Iterator[Case]:
        for episode, step in candidates:
            keys = {episode.task_key, (episode.task_digest or "")[:32]}
            if step is None or keys & self._used:
                continue
            key = digest(["step", episode.pk, step.position, step.fault])
            case = episode.cases.filter(digest=key).defer(*Case.bulky).first() or self._add(
                key, episode, step
            )
            # One that a reviewer removed stays removed.
            if case and not case.removed:
                self._used |= keys
                yield case

    def _add(self, key: str, episode: Episode, step: RecordedStep) -> Case | None:
        if (case := self._builder.build(episode, step)) is None:
            return None
        case.id, case.digest = new_id("case"), key
        return self._log.event("case.added", case.pk, self._family).save(case)


class StepCaseBuilder:
    def __init__(self, family: Family) -> None:
        self._family = family

    def build(self, episode: Episode, step: RecordedStep) -> Case | None:
        """Return an unsaved case that ends before the step, or None if it is too long for the model."""
        messages = cut_steps.messages_before(episode, step.position)
        if estimate_tokens(as_text(messages)) > self._family.policy.context_tokens:
            return None
        calls = [each.model_dump(exclude={"matters"}) for each in step.accepted[:1]]
        return Case(
            family=self._family,
            episode=episode,
            guard=step.fault is None,
            subject=episode.subject,
            task=episode.task,
            # This makes a task count once, however its attempts were worded.
            task_digest=episode.task_key,
            tags=[],
            messages=messages,
            tools=episode.tools or tool_definitions.infer(_calls(episode), self._recent_calls),
            metadata=episode.metadata,
            expected={"tool_calls": calls} if calls else None,
            step=step.model_dump() | {"tools_inferred": not episode.tools},
        )

    @cached_property
    def _recent_calls(self) -> list[Call]:
        recent = self._family.episodes.only("messages", "family").order_by("-seq")[:_EPISODES_FOR_TOOLS]
        return [call for episode in recent.iterator(10) for call in _calls(episode)]


def _calls(episode: Episode) -> list[Call]:
    return [Call(turn) for turn in episode.turns if turn.kind == "call"]
