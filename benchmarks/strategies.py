"""Runs each consolidation strategy once against the configured model, on a few short episodes that suit it.

    python -m benchmarks.strategies [--cache FILE] [--raw] [STRATEGY ...]

It shows whether a model can follow each prompt and schema. One run says nothing of how good a strategy is.
"""

import argparse
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

from benchmarks.harness import remembering, scratch_database

if TYPE_CHECKING:
    from memoryreview.core.access import Actor

FAMILY = "support"
# Fixed, because a prompt shows the dates and an answer is kept under its prompt.
FIRST_DAY = datetime(2025, 3, 3, tzinfo=UTC)


@dataclass(frozen=True)
class Scene:
    episodes: list[dict[str, Any]]
    memories: tuple[str, ...] = ()
    subject: str | None = None


def chat(user: str, assistant: str, *tools: tuple[str, str], **fields: Any) -> dict[str, Any]:
    calls = [
        {"id": name, "type": "function", "function": {"name": name, "arguments": arguments}}
        for name, arguments in tools
    ]
    messages = [
        {"role": "user", "content": user},
        *({"role": "assistant", "content": None, "tool_calls": [call]} for call in calls),
        {"role": "assistant", "content": assistant},
    ]
    return {"messages": messages, "outcome": "success"} | fields


def refund(order: int) -> dict[str, Any]:
    arguments = f'{{"order": {order}}}'
    return chat(f"Refund order {order}.", "Refunded.", ("find_order", arguments), ("pay_refund", arguments))


APP_ORDERS = [
    chat(f"Refund my app order, a {item}.", "Paid as CREDIT.") for item in ("kettle", "rug", "lamp")
]
MISTAKE = chat(
    "Refund my web order.", "Paid as CREDIT.", outcome="failure", feedback="Web orders are paid by TRANSFER."
)
DIET = chat("I am vegetarian. Just for tonight, I want a table by the window.", "Booked.")
MOVE = chat("I have moved to Leeds for good.", "Noted.")
APP_RULE = "Refund app orders as CREDIT."

SCENES = {
    "gated": Scene(APP_ORDERS),
    "clin": Scene([MISTAKE]),
    "awm": Scene([refund(71), refund(85)]),
    "cheatsheet": Scene([chat("Refund my web order.", "Paid by TRANSFER.")], (APP_RULE,)),
    "ace": Scene([MISTAKE]),
    "notes": Scene([DIET], subject="ana"),
    "observe": Scene([MOVE], subject="ana"),
    "dream": Scene(APP_ORDERS[:1], (APP_RULE, "An order from the app is paid back in CREDIT.")),
    "reason": Scene([MOVE], ("The user lives in York.",), subject="ana"),
}


def set_up(strategy: str, scene: Scene) -> "Actor":
    from memoryreview.core.access import Actor
    from memoryreview.core.accounts.projects import ensure_project
    from memoryreview.core.episodes.recorder import record_episodes
    from memoryreview.core.families import change_policy
    from memoryreview.schemas.episodes import EpisodeIn
    from memoryreview.schemas.families import PolicyPatch

    actor = Actor.system(ensure_project(strategy), "benchmark")
    # It also bounds the answer, and so what a model that loops can cost.
    change_policy(FAMILY, PolicyPatch(context_tokens=2000), actor=actor)
    own = {"family": FAMILY, "subject": scene.subject}
    for text in scene.memories:
        remember(text, own, actor)
    dated = (each | {"occurred_at": FIRST_DAY + timedelta(n)} for n, each in enumerate(scene.episodes))
    record_episodes([EpisodeIn.read(own | each) for each in dated], actor=actor)
    return actor


def remember(text: str, own: dict[str, Any], actor: "Actor") -> None:
    """Add an approved memory. Its source is a placeholder, so the strategy sees only the memory."""
    from memoryreview.core.episodes.recorder import record_episodes
    from memoryreview.review.decide_proposal import decide_proposal
    from memoryreview.review.propose import propose
    from memoryreview.schemas.decisions import ProposalDecisionIn
    from memoryreview.schemas.episodes import EpisodeIn
    from memoryreview.schemas.proposals import ProposalIn

    claim = {"task": text, "origin": "claim", "occurred_at": FIRST_DAY - timedelta(30)}
    (source,) = record_episodes([EpisodeIn.read(own | claim)], actor=actor)
    when = "You are helping this user." if own["subject"] else "A refund is asked for."
    wording = {"text": text, "applies_when": when, "confidence": 0.6, "sources": [{"episode": source.id}]}
    proposal = propose(ProposalIn.read(own | wording), actor=actor).proposal
    decide_proposal(proposal.pk, ProposalDecisionIn(action="approve", revision=1), actor=actor)


def report(strategy: str, *, raw: bool) -> None:
    from memoryreview.learning import engine, scheduling
    from memoryreview.learning.serializers import serialize_run, serialize_step
    from memoryreview.models import Proposal
    from memoryreview.schemas.consolidations import ConsolidationIn

    actor = set_up(strategy, SCENES[strategy])
    (run,) = scheduling.start_runs(ConsolidationIn(family=FAMILY, strategy=strategy), actor=actor, here=True)
    while engine.work_once(run.pk):
        pass
    run.refresh_from_db()
    summary = serialize_run(run)
    lines = [f"{strategy}: {summary['state']}, {summary['tokens']} tokens. {summary['error'] or ''}"]
    for each in Proposal.objects.filter(pk__in=summary["proposals"]).order_by("seq"):
        lines.append(f"  {each.op}: {each.current.text!r} when {each.current.applies_when!r}")
    for step in map(serialize_step, run.steps.all()):
        lines += [f"  dropped: {each}" for each in step["dropped"]]
        lines += ["  archived an episode" for each in step["episodes"] if each["fate"] == "archived"]
        lines += [f"  answer: {call['answer']!r}" for call in step["calls"] if raw]
    print("\n".join(lines), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description="Run each consolidation strategy once.")
    parser.add_argument("strategies", nargs="*", metavar="STRATEGY", help=f"of {', '.join(SCENES)}")
    parser.add_argument("--cache", type=Path, help="a file that keeps the model's answers between runs")
    parser.add_argument("--raw", action="store_true", help="print the model's answers too")
    options = parser.parse_args()
    if unknown := set(options.strategies) - SCENES.keys():
        parser.error(f"There is no strategy called {min(unknown)}.")
    with scratch_database(), remembering(options.cache):
        for strategy in options.strategies or SCENES:
            report(strategy, raw=options.raw)


if __name__ == "__main__":
    main()
