"""Builds the demo through the same functions that agents, runners and reviewers call."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.utils import timezone

from memoryreview.core.access import Actor
from memoryreview.core.accounts.tokens import authenticate, create_token, revoke_token
from memoryreview.core.episodes.recorder import add_feedback, record_episodes
from memoryreview.core.families import change_policy
from memoryreview.demo.recorded_answers import MODEL, Solver
from memoryreview.evidence.replay.cases import add_cases
from memoryreview.evidence.replay.runs import claim
from memoryreview.learning import engine
from memoryreview.learning.scheduling import start_runs
from memoryreview.lib import limits
from memoryreview.lib.errors import Conflict
from memoryreview.models import Memory, Project, Proposal, Replay
from memoryreview.recall import layers
from memoryreview.recall.serve_memories import recall
from memoryreview.review.decide_proposal import decide_proposal
from memoryreview.review.propose import propose
from memoryreview.review.replays import submit_result
from memoryreview.review.start_trial import try_proposal
from memoryreview.review.trials import open_trial
from memoryreview.schemas.accounts import TokenIn
from memoryreview.schemas.consolidations import ConsolidationIn
from memoryreview.schemas.decisions import ProposalDecisionIn
from memoryreview.schemas.episodes import EpisodeIn, FeedbackIn
from memoryreview.schemas.families import PolicyPatch
from memoryreview.schemas.proposals import ProposalIn
from memoryreview.schemas.recall import RecallIn
from memoryreview.schemas.replays import CaseIn, ResultIn
from memoryreview.schemas.trials import ProposalTrialIn
from memoryreview.vocabulary import Op, Outcome, Progress, Role

AGENT = "support-bot"
CHINESE_AGENT = "support-bot-zh"
CONSOLIDATOR = "nightly-consolidator"
_RUNNER = "recording"
_OPS_BY_TARGETS = {0: Op.ADD, 1: Op.UPDATE}


@dataclass(frozen=True)
class Tool:
    """A call that the assistant made, and what came back."""

    name: str
    arguments: dict[str, Any]
    result: str


@dataclass(frozen=True)
class Chat:
    """An episode. The strings in `steps` alternate between the customer and the assistant."""

    key: str
    days_ago: int
    steps: list[str | Tool]
    outcome: Outcome = Outcome.SUCCESS
    feedback: str | None = None
    subject: str | None = None
    # Words of the conversation, for a proposal to quote.
    quote: str | None = None

    def messages(self) -> list[dict[str, Any]]:
        messages: list[dict[str, Any]] = []
        speaker, listener = "user", "assistant"
        for position, step in enumerate(self.steps):
            if isinstance(step, Tool):
                messages += _tool_messages(step, f"call_{position}")
            else:
                messages.append({"role": speaker, "content": step})
                speaker, listener = listener, speaker
        return messages


@dataclass(frozen=True)
class Question:
    """A held-out case."""

    task: str
    expected: str
    tag: str
    guard: bool = False


def _tool_messages(tool: Tool, call_id: str) -> list[dict[str, Any]]:
    function = {"name": tool.name, "arguments": json.dumps(tool.arguments, ensure_ascii=False)}
    call = {"id": call_id, "type": "function", "function": function}
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call_id, "content": tool.result},
    ]


class DemoBuilder:
    def __init__(self, project: Project, solve: Solver) -> None:
        self.now = timezone.now()
        self._solve = solve
        self._system = Actor.system(project, "demo")
        self._agents = {
            name: self._create_actor(name, Role.AGENT) for name in (AGENT, CHINESE_AGENT, CONSOLIDATOR)
        }
        self._runner = self._create_actor(_RUNNER, Role.RUNNER)
        self._instructions: dict[str, str] = {}
        self._episode_ids: dict[str, str] = {}

    def open_family(self, family: str, description: str) -> None:
        self._set_policy(family, description=description)

    def enable_replays(
        self, family: str, instructions: str, questions: Sequence[Question], *, grader: str = "exact"
    ) -> None:
        """Give the family its cases and a runner, so that each later proposal in it is replayed."""
        self._instructions[family] = instructions
        self._set_policy(
            family, runner="external", runner_version=MODEL, instructions=instructions, grader=grader
        )
        cases = [
            CaseIn(family=family, task=each.task, expected=each.expected, tags=[each.tag], guard=each.guard)
            for each in questions
        ]
        add_cases(cases, actor=self._system)

    def enable_step_replays(self, family: str) -> None:
        self._instructions[family] = ""
        self._set_policy(family, runner="external", runner_version=MODEL, step_cases=True, holdout=0)

    def record_runs(self, family: str, runs: Sequence[dict[str, Any]], tools: list[dict[str, Any]]) -> None:
        """Record a real model's runs, five hours apart."""
        shared = {"family": family, "tools": tools, "metadata": {"recorded_from": MODEL}}
        episodes = [
            EpisodeIn.read(
                shared | run | {"occurred_at": self.now - timedelta(hours=5 * (len(runs) - number))}
            )
            for number, run in enumerate(runs)
        ]
        record_episodes(episodes, actor=self._agents[AGENT])

    def learn_from_failures(self, family: str) -> None:
        data = ConsolidationIn(family=family, strategy="failures")
        (run,) = start_runs(data, actor=self._system, here=True)
        while engine.work_once(run.pk):
            self._answer_runs()

    def record(self, family: str, chats: Sequence[Chat], *, by: str = AGENT) -> None:
        agent = self._agents[by]
        recorded = record_episodes([self._episode(family, chat, agent) for chat in chats], actor=agent)
        self._episode_ids |= {chat.key: each.id for chat, each in zip(chats, recorded, strict=True)}

    def add_feedback(self, chat: Chat, feedback: str) -> None:
        add_feedback(self._episode_ids[chat.key], FeedbackIn(feedback=feedback), actor=self._agents[AGENT])

    def propose(
        self,
        key: str,
        family: str,
        sources: Sequence[Chat],
        wording: dict[str, Any],
        *,
        replacing: Sequence[Memory] = (),
        by: str = AGENT,
    ) -> Proposal:
        fields = {
            "key": key,
            "family": family,
            "op": _OPS_BY_TARGETS.get(len(replacing), Op.MERGE),
            "sources": [{"episode": chat.key, "quote": chat.quote} for chat in sources],
            "targets": [{"memory": memory.pk, "version": memory.current.number} for memory in replacing],
        }
        proposal = propose(ProposalIn.read(fields | wording), actor=self._agents[by]).proposal
        self._answer_runs()
        return proposal

    def approve(self, proposal: Proposal) -> Memory:
        data = ProposalDecisionIn(action="approve", revision=1)
        return decide_proposal(proposal.pk, data, actor=self._system).versions.get().memory

    def reject(self, proposal: Proposal, reason: str) -> None:
        data = ProposalDecisionIn(action="reject", revision=1, reason=reason)
        decide_proposal(proposal.pk, data, actor=self._system)

    def recall(self, family: str, session: str, query: str) -> dict[str, Any]:
        wanted = RecallIn(family=family, session=session, query=query)
        return layers.recall(wanted, actor=self._agents[AGENT])

    def record_simulated(self, family: str, episodes: Sequence[dict[str, Any]]) -> None:
        shared = {"family": family, "metadata": {"made_up": True, "simulated_traffic": True}}
        record_episodes([EpisodeIn.read(shared | each) for each in episodes], actor=self._agents[AGENT])

    def try_live(self, proposal: Proposal, send_traffic: Callable[[], None]) -> None:
        """Start a trial, and send traffic until it has a verdict."""
        trial = try_proposal(proposal.pk, ProposalTrialIn(revision=1), actor=self._system)
        while open_trial(trial.pk, actor=self._system).running:
            send_traffic()

    def close(self) -> None:
        """Label the replays as recorded, switch the families to the user's model, and revoke the tokens."""
        replays = Replay.objects.filter(project=self._system.project)
        if stuck := replays.exclude(state=Progress.DONE).first():
            raise Conflict(f"A replay in the demo did not finish. {stuck.error or ''}")
        replays.update(recorded=True)
        for family in self._instructions:
            self._set_policy(family, runner="model")
        for actor in (*self._agents.values(), self._runner):
            revoke_token(str(actor.token_id), actor=self._system)

    def _create_actor(self, name: str, role: Role) -> Actor:
        _, secret = create_token(TokenIn(role=role, name=name), actor=self._system)
        return authenticate(secret)

    def _set_policy(self, family: str, **fields: Any) -> None:
        change_policy(family, PolicyPatch.read(fields), actor=self._system)

    def _episode(self, family: str, chat: Chat, agent: Actor) -> EpisodeIn:
        recalled = recall(RecallIn.read({"family": family, "subject": chat.subject}), actor=agent)
        return EpisodeIn(
            key=chat.key,
            family=family,
            subject=chat.subject,
            messages=chat.messages(),
            outcome=chat.outcome,
            feedback=chat.feedback,
            receipt=recalled.receipt() if recalled.packed.version_ids else None,
            # The minutes keep every conversation from falling at the same time of day.
            occurred_at=self.now - timedelta(days=chat.days_ago, minutes=chat.days_ago * 97 % 480),
            metadata={"made_up": True},
        )

    def _answer_runs(self) -> None:
        while runs := claim(limits.BATCH_ITEMS, actor=self._runner):
            for run in runs:
                # A step case opens with the agent's own instructions.
                own = [each["content"] for each in run["messages"] or () if each["role"] == "system"]
                system = "\n\n".join(filter(None, [*own, self._instructions[run["family"]], run["prompt"]]))
                answer = self._solve(system, run["task"], run["tools"] or ())
                result = ResultIn.read({"output" if isinstance(answer, str) else "tool_calls": answer})
                submit_result(run["id"], result, actor=self._runner)
