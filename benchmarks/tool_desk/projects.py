"""The three projects that the desk's episodes flow into."""

from collections.abc import Iterable
from typing import Any

from benchmarks.project import Project
from benchmarks.tool_desk.agent import Attempt
from benchmarks.tool_desk.desk import DEFINITIONS
from benchmarks.tool_desk.tasks import Task
from memoryreview.core.families import get_family
from memoryreview.evidence.replay import solver
from memoryreview.learning.failures.evidence import MIN_EPISODES
from memoryreview.learning.patterns import scan
from memoryreview.models import Family, Proposal, Replay
from memoryreview.review import replays, undo
from memoryreview.review.propose import propose
from memoryreview.schemas.decisions import RollbackIn
from memoryreview.schemas.proposals import ProposalIn
from memoryreview.vocabulary import UNFINISHED, Arm, PatternKind, Progress, Result

FAMILY, BUDGET_TOKENS = "desk", 600


class DeskProject(Project):
    def __init__(self, name: str, **policy: Any) -> None:
        super().__init__(
            name, [FAMILY], budget_tokens=BUDGET_TOKENS, context_tokens=6000, concurrency=1, **policy
        )

    @property
    def family(self) -> Family:
        return get_family(FAMILY, actor=self.admin)

    def record(self, attempts: Iterable[Attempt]) -> None:
        for each in attempts:
            outcome = "success" if each.solved else "failure"
            self.record_episode(family=FAMILY, messages=each.messages, tools=DEFINITIONS, outcome=outcome)
        list(scan.scan_all())

    def memory(self, task: Task) -> str:
        return self.prompt(family=FAMILY, query=task.text, budget_tokens=BUDGET_TOKENS)

    def raw_episodes(self, task: Task) -> str:
        return self.prompt(family=FAMILY, query=task.text, budget_tokens=BUDGET_TOKENS, episodes_only=True)


class ErrorsAlone(DeskProject):
    """It serves each repeated error, and not what mended it."""

    def learn(self) -> None:
        patterns = self.family.patterns.filter(kind=PatternKind.TOOL_ERROR, episodes__gte=MIN_EPISODES)
        for pattern in patterns.order_by("tool", "summary"):
            example = pattern.occurrences.latest("seq")
            fields = {
                "family": FAMILY,
                "text": f"`{pattern.tool}` often fails with an error like “{example.text}”. Avoid that.",
                "applies_when": f"You need to call `{pattern.tool}`.",
                "confidence": 0.6,
                "sources": [example.episode_id],
            }
            self.force(propose(ProposalIn.read(fields), actor=self.agent).proposal)


class Forced(DeskProject):
    """The model rewrites a cheatsheet after each round, and all that it proposes is accepted."""

    def __init__(self, name: str) -> None:
        super().__init__(name, strategy="cheatsheet", mode="force", batch_episodes=9)

    def learn(self) -> None:
        for step in self.consolidation_steps(FAMILY):
            for pk in step["proposals"]:
                if not (proposal := Proposal.objects.get(pk=pk)).stale:
                    self.force(proposal)

    def sheet(self) -> list[str]:
        served = self.family.memories.filter(current__status="active").order_by("seq")
        return list(served.values_list("current__text", flat=True))


class Gated(DeskProject):
    """Lessons are drafted from failures, and served only on the evidence of their step replays."""

    def __init__(self, name: str) -> None:
        super().__init__(
            name, strategy="failures", runner="model", step_cases=True, max_guards=2, approve_passed=True
        )

    @property
    def proposals(self) -> list[Proposal]:
        return list(self.family.proposals.order_by("seq"))

    def learn(self) -> list[str]:
        """Return why any pattern got no lesson."""
        return [each for step in self.consolidation_steps(FAMILY) for each in step["dropped"]]

    def replay(self) -> None:
        """Do what the workers would. The policy approves a lesson that passes."""
        replays.replay_new_steps(self.family)
        while solver.work_once(self.family):
            replays.advance_replays(self.family)
        if stuck := self.family.replays.filter(state__in=[*UNFINISHED, Progress.ERROR]).first():
            raise RuntimeError(f"A replay did not finish. {stuck.error or ''}")

    def review(self, proposal: Proposal) -> None:
        """Decide as a reviewer would from the replay card. The rule is in docs/explanation/tool-desk.md."""
        replay = proposal.replay
        if replay is None or not _helps(replay):
            return
        lesson, episodes = (replay.summary["arms"][arm] for arm in (Arm.CANDIDATE, Arm.EPISODIC))
        if episodes["score"] > lesson["score"]:
            self.act(proposal, action="downgrade", to="episodes")
        elif episodes["score"] < lesson["score"] or lesson["tokens"] < episodes["tokens"]:
            self.approve(proposal)

    def withdraw(self) -> None:
        """Roll the family back to before its first lesson."""
        if self.family.memories.exists():
            back = {"to": self.proposals[0].seq, "seq": self.family.changed_seq}
            undo.roll_back(FAMILY, RollbackIn.read(back), actor=self.admin)


def _helps(replay: Replay) -> bool:
    against = replay.summary["against"]
    is_better = all(against[arm]["better"] for arm in (Arm.NONE, Arm.CURRENT))
    return replay.verdict != Result.FAIL and is_better and not replay.summary["broken"]
