"""The two projects that the stream flows into. They differ only in how a proposal is decided."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from itertools import count
from typing import Any

from benchmarks.stream.settings import POOLED, Settings
from benchmarks.stream.solver import Solver
from benchmarks.stream.tasks import Task
from memoryreview.core.access import Actor
from memoryreview.core.accounts.projects import ensure_project
from memoryreview.core.accounts.tokens import authenticate, create_token
from memoryreview.core.episodes.recorder import record_episodes
from memoryreview.core.families import change_policy
from memoryreview.evidence.replay.attempts import out_of_date
from memoryreview.evidence.replay.cases import add_cases
from memoryreview.learning import engine, scheduling
from memoryreview.learning.serializers import serialize_step
from memoryreview.lib import limits
from memoryreview.lib.text.budget import estimate_tokens
from memoryreview.models import Proposal
from memoryreview.recall.layers import recall
from memoryreview.review.decide_proposal import decide_proposal
from memoryreview.review.gate import Blocked
from memoryreview.review.replays import claim_runs, request_replay, submit_result
from memoryreview.schemas.accounts import TokenIn
from memoryreview.schemas.consolidations import ConsolidationIn
from memoryreview.schemas.decisions import ProposalDecisionIn
from memoryreview.schemas.episodes import EpisodeIn
from memoryreview.schemas.families import PolicyPatch
from memoryreview.schemas.recall import RecallIn
from memoryreview.schemas.replays import CaseIn, ReplayIn, ResultIn
from memoryreview.vocabulary import Op, Progress, Role

# Fixed, because a prompt shows the dates and an answer is kept under its prompt.
_START = datetime(2025, 3, 3, tzinfo=UTC)


class Forced:
    """It must consolidate at every checkpoint, and all that it proposes is accepted."""

    name = "forced"

    def __init__(self, settings: Settings, context_tokens: int) -> None:
        self.settings, self._minutes = settings, count()
        self.admin = Actor.system(ensure_project(self.name), "benchmark")
        self.agent = self.hire(Role.AGENT)
        self.homes = list(dict.fromkeys(map(settings.home, settings.families)))
        self.set_policy(
            strategy=settings.strategy,
            mode="force",
            schedule="group" if settings.schedule == POOLED else settings.schedule,
            batch_episodes=settings.batch,
            budget_tokens=settings.budget_tokens,
            context_tokens=context_tokens,
            # The gate has cases of its own, so every arm learns from the same episodes.
            holdout=0,
            queue_limit=10_000,
            daily_tokens=10**9,
            serve_episodes=True,
        )

    def hire(self, role: Role) -> Actor:
        return authenticate(create_token(TokenIn(role=role, name=role), actor=self.admin)[1])

    def set_policy(self, **fields: Any) -> None:
        for home in self.homes:
            change_policy(home, PolicyPatch.read(fields), actor=self.admin)

    def record(self, tasks: Sequence[Task]) -> None:
        for task in tasks:
            turns = [{"role": "user", "content": task.text}, {"role": "assistant", "content": task.answer}]
            at = _START + timedelta(minutes=next(self._minutes))
            fields = {"family": self.settings.home(task.family), "messages": turns, "occurred_at": at}
            record_episodes([EpisodeIn.read(fields | {"outcome": "success"})], actor=self.agent)

    def block(self, task: Task, **options: Any) -> str:
        """What an agent's recall is given. With no query, recall's ties go to the newest episodes."""
        wanted = {
            "family": self.settings.home(task.family),
            "query": task.text if self.settings.choose == "similar" else "",
            "budget_tokens": self.settings.budget_tokens,
        }
        return str(recall(RecallIn.read(wanted | options), actor=self.agent)["prompt"])

    def fullest_block(self, task: Task, **options: Any) -> str:
        """Recall counts each example as 80 tokens or more, so short ones leave much of a budget unused.

        That would weaken the raw episodes. So it asks for more, for as long as what it gets still fits.
        """
        budget, block = self.settings.budget_tokens, self.block(task, **options)
        for asked in range(budget, 3 * budget, max(budget // 8, 1))[1:]:
            if estimate_tokens(more := self.block(task, budget_tokens=asked, **options)) > budget:
                break
            block = more
        return block

    def consolidate(self) -> list[dict[str, Any]]:
        """Each step's proposals are decided before the next step, which then rewrites what was accepted."""
        steps = []
        for home in self.homes:
            (run,) = scheduling.start_runs(ConsolidationIn(family=home), actor=self.admin, here=True)
            while engine.work_once(run.pk):
                run.refresh_from_db()
                step = serialize_step(run.steps.latest("pk"))
                decided = [self._review(pk) for pk in step["proposals"]]
                steps.append(
                    {"family": home, "error": run.error, "dropped": step["dropped"], "proposals": decided}
                )
        return steps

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
        if self.approve(proposal):
            return "approved"
        self.act(proposal, action="approve", override=True, reason="This project accepts everything.")
        return "overridden"

    def approve(self, proposal: Proposal) -> bool:
        try:
            self.act(proposal, action="approve")
        except Blocked:
            return False
        return True

    def reject(self, proposal: Proposal, reason: str) -> str:
        self.act(proposal, action="reject", reason=reason)
        return "rejected"

    def act(self, proposal: Proposal, **fields: Any) -> None:
        decide_proposal(proposal.pk, ProposalDecisionIn.read({"revision": 1} | fields), actor=self.admin)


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
