"""The two projects that the stream flows into. They differ only in how a proposal is decided."""

from collections.abc import Sequence
from typing import Any

from benchmarks.project import Project
from benchmarks.stream.settings import POOLED, Settings
from benchmarks.stream.solver import Solver
from benchmarks.stream.tasks import Task
from memoryreview.evidence.replay.attempts import out_of_date
from memoryreview.evidence.replay.cases import add_cases
from memoryreview.lib import limits
from memoryreview.models import Proposal
from memoryreview.review.replays import claim_runs, request_replay, submit_result
from memoryreview.schemas.replays import CaseIn, ReplayIn, ResultIn
from memoryreview.vocabulary import Op, Progress, Role


class Forced(Project):
    """It must consolidate at every checkpoint, and all that it proposes is accepted."""

    name = "forced"

    def __init__(self, settings: Settings, context_tokens: int) -> None:
        self.settings = settings
        super().__init__(
            self.name,
            list(dict.fromkeys(map(settings.home, settings.families))),
            strategy=settings.strategy,
            mode="force",
            schedule="group" if settings.schedule == POOLED else settings.schedule,
            batch_episodes=settings.batch,
            budget_tokens=settings.budget_tokens,
            context_tokens=context_tokens,
        )

    def record(self, tasks: Sequence[Task]) -> None:
        for task in tasks:
            turns = [{"role": "user", "content": task.text}, {"role": "assistant", "content": task.answer}]
            self.record_episode(family=self.settings.home(task.family), messages=turns, outcome="success")

    def block(self, task: Task, **options: Any) -> str:
        """What an agent's recall is given. With no query, recall's ties go to the newest episodes."""
        return self.prompt(
            family=self.settings.home(task.family),
            query=task.text if self.settings.choose == "similar" else "",
            budget_tokens=self.settings.budget_tokens,
            **options,
        )

    def consolidate(self) -> list[dict[str, Any]]:
        """Each step's proposals are decided before the next step, which then rewrites what was accepted."""
        return [
            {"family": family} | step | {"proposals": list(map(self._review, step["proposals"]))}
            for family in self.families
            for step in self.consolidation_steps(family)
        ]

    def _review(self, proposal_id: str) -> dict[str, Any]:
        proposal = self.examined(proposal_id)
        told = {
            "op": proposal.op,
            "text": proposal.current.text,
            "applies_when": proposal.current.applies_when,
            "checks": sorted({finding["check"] for finding in proposal.findings}),
        }
        if replay := proposal.replay:
            right = {arm: each["total"] for arm, each in replay.summary["arms"].items()}
            told["replay"] = {"verdict": replay.verdict, "cases": replay.summary["cases"], "right": right}
        if proposal.stale:
            return told | {"decision": self.reject(proposal, "Its target has changed.")}
        return told | {"decision": self.decide(proposal)}

    def examined(self, proposal_id: str) -> Proposal:
        return Proposal.objects.get(pk=proposal_id)

    def decide(self, proposal: Proposal) -> str:
        return self.force(proposal)


class Gated(Forced):
    """The same, but text is served only after a pass or a tie. Otherwise its episodes are kept."""

    name = "gated"

    def __init__(
        self, settings: Settings, context_tokens: int, cases: Sequence[Task], solver: Solver
    ) -> None:
        super().__init__(settings, context_tokens)
        self._cases, self._solver = {task.text: task for task in cases}, solver
        self._runner = self.hire(Role.RUNNER)
        self.set_policy(
            runner="external", grader="runner", require_replay=True, max_cases=min(len(cases), 1000)
        )
        for task in cases:
            case = CaseIn(family=settings.home(task.family), task=task.text, expected=task.answer)
            add_cases([case], actor=self.admin)

    def examined(self, proposal_id: str) -> Proposal:
        proposal = self._replayed(proposal_id)
        # A pass against memory that an earlier decision has since changed must be earned again.
        if proposal.replay and proposal.replay.passed and out_of_date(proposal.replay) and not proposal.stale:
            request_replay(proposal_id, ReplayIn(), actor=self.admin)
            return self._replayed(proposal_id)
        return proposal

    def decide(self, proposal: Proposal) -> str:
        if proposal.replay and proposal.replay.passed and self.approve(proposal):
            return "approved"
        if proposal.op == Op.RETIRE:
            return self.reject(proposal, "Its replay did not pass.")
        self.act(proposal, action="downgrade", to="episodes")
        return "episodes kept"

    def _replayed(self, proposal_id: str) -> Proposal:
        while runs := claim_runs(limits.BATCH_ITEMS, actor=self._runner):
            asked = [(self._cases[run["task"]], run["prompt"]) for run in runs]
            for run, (task, _), output in zip(runs, asked, self._solver.answers(asked), strict=True):
                result = ResultIn(output=output, score=float(task.is_right(output)))
                submit_result(run["id"], result, actor=self._runner)
        proposal = Proposal.objects.get(pk=proposal_id)
        if proposal.replay and proposal.replay.state != Progress.DONE:
            raise RuntimeError(f"A replay did not finish. {proposal.replay.error or ''}")
        return proposal
