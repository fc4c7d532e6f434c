"""A project that a benchmark drives through the product's own functions. It needs an open database."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from itertools import count
from typing import Any

from memoryreview.core.access import Actor
from memoryreview.core.accounts.projects import ensure_project
from memoryreview.core.accounts.tokens import authenticate, create_token
from memoryreview.core.episodes.recorder import record_episodes
from memoryreview.core.families import change_policy
from memoryreview.learning import engine, scheduling
from memoryreview.learning.serializers import serialize_step
from memoryreview.models import Proposal
from memoryreview.recall.layers import recall
from memoryreview.review.decide_proposal import decide_proposal
from memoryreview.review.gate import Blocked
from memoryreview.schemas.accounts import TokenIn
from memoryreview.schemas.consolidations import ConsolidationIn
from memoryreview.schemas.decisions import ProposalDecisionIn
from memoryreview.schemas.episodes import EpisodeIn
from memoryreview.schemas.families import PolicyPatch
from memoryreview.schemas.recall import RecallIn
from memoryreview.vocabulary import Role

# Fixed, because a prompt shows the dates and an answer is kept under its prompt.
_START = datetime(2025, 3, 3, tzinfo=UTC)


class Project:
    def __init__(self, name: str, families: Sequence[str], **policy: Any) -> None:
        self.families, self._minutes = families, count()
        self.admin = Actor.system(ensure_project(name), "benchmark")
        self.agent = self.hire(Role.AGENT)
        # With no episode held back as a case, every arm learns from the same ones.
        self.set_policy(holdout=0, queue_limit=10_000, daily_tokens=10**9, serve_episodes=True, **policy)

    def hire(self, role: Role) -> Actor:
        return authenticate(create_token(TokenIn(role=role, name=role), actor=self.admin)[1])

    def set_policy(self, **fields: Any) -> None:
        for family in self.families:
            change_policy(family, PolicyPatch.read(fields), actor=self.admin)

    def record_episode(self, **fields: Any) -> None:
        at = _START + timedelta(minutes=next(self._minutes))
        record_episodes([EpisodeIn.read(fields | {"occurred_at": at})], actor=self.agent)

    def prompt(self, **fields: Any) -> str:
        return str(recall(RecallIn.read(fields), actor=self.agent)["prompt"])

    def consolidation_steps(self, family: str) -> Iterator[dict[str, Any]]:
        """Run a consolidation, pausing after each step so that the caller can decide its proposals."""
        (run,) = scheduling.start_runs(ConsolidationIn(family=family), actor=self.admin, here=True)
        while engine.work_once(run.pk):
            run.refresh_from_db()
            step = serialize_step(run.steps.latest("pk"))
            yield {"error": run.error, "dropped": step["dropped"], "proposals": step["proposals"]}

    def act(self, proposal: Proposal, **fields: Any) -> None:
        decide_proposal(proposal.pk, ProposalDecisionIn.read({"revision": 1} | fields), actor=self.admin)

    def approve(self, proposal: Proposal) -> bool:
        """Return False if the gate blocks it."""
        try:
            self.act(proposal, action="approve")
        except Blocked:
            return False
        return True

    def force(self, proposal: Proposal) -> str:
        if self.approve(proposal):
            return "approved"
        self.act(proposal, action="approve", override=True, reason="This project accepts everything.")
        return "overridden"

    def reject(self, proposal: Proposal, reason: str) -> str:
        self.act(proposal, action="reject", reason=reason)
        return "rejected"
