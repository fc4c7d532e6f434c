"""Records the demo's answers from a real model, by loading the demo into a scratch database.

    MEMORYREVIEW_MODEL=smollm3-3b MEMORYREVIEW_MODEL_URL=http://127.0.0.1:8080/v1 \\
        .venv/bin/python -m benchmarks.record_demo

It asks only what the file lacks, and saves after each answer, so a stopped run can be resumed. At the
end it drops the answers that the demo no longer needs. To ask everything again, delete the file first.
The runs of the tool desk are recorded only if their own file is missing.
"""

import json
import sys
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from benchmarks.harness import scratch_database
from benchmarks.tool_desk.agent import attempt
from benchmarks.tool_desk.desk import DEFINITIONS
from benchmarks.tool_desk.tasks import rounds
from memoryreview.lib import llm

# A right answer is one word. A longer one is kept as far as it got.
ANSWER_TOKENS = 8
# The experiment uses other seeds. Each round gives an order to track, and every fifth a stock check.
DESK_SEED, DESK_ROUNDS = 0, 36


class Recorder:
    def __init__(self, model: llm.Model, path: Path) -> None:
        self.model, self.path = model, path
        self.answers: dict[str, Any] = json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}
        self.used: set[str] = set()
        self.calls = 0

    def solve(self, system: str, task: str, tools: Sequence[dict[str, Any]]) -> Any:
        from memoryreview.demo.recorded_answers import answer_key

        key = answer_key(system, task)
        if key not in self.answers:
            messages = [{"role": "user", "content": task}]
            if tools:
                reply = self.model.answer(system, messages, tools=tools)
            else:
                reply = self.model.complete(system, messages, max_tokens=ANSWER_TOKENS)
            self.answers[key] = list(reply.tool_calls) or reply.text
            self.calls += 1
            self.save()
            print(f"{self.calls:4}  {task}  {self.answers[key]!r}", file=sys.stderr)
        self.used.add(key)
        return self.answers[key]

    def drop_unused(self) -> None:
        self.answers = {key: self.answers[key] for key in self.used}
        self.save()

    def save(self) -> None:
        text = json.dumps(self.answers, ensure_ascii=False, sort_keys=True, indent=0, separators=(",", ":"))
        draft = self.path.with_suffix(".tmp")
        draft.write_text(text + "\n", encoding="utf-8")
        draft.replace(self.path)


def record_desk(model: llm.Model, path: Path) -> None:
    tasks = [
        task
        for number, each in enumerate(islice(rounds(DESK_SEED), DESK_ROUNDS))
        for task in each
        if task.kind == "track" or (task.kind == "stock" and number % 5 == 0)
    ]
    attempts = [attempt(model, task) for task in tasks]
    runs = [
        {"messages": each.messages, "outcome": "success" if each.solved else "failure"} for each in attempts
    ]
    path.write_text(json.dumps({"tools": DEFINITIONS, "runs": runs}) + "\n", encoding="utf-8")


def record(model: llm.Model) -> None:
    from memoryreview.demo import add_demo, recorded_answers
    from memoryreview.demo.story import tool_desk
    from memoryreview.models import Replay

    if not tool_desk.PATH.exists():
        record_desk(model, tool_desk.PATH)
    recorder = Recorder(model, recorded_answers.PATH)
    add_demo(recorder.solve)
    recorder.drop_unused()
    for replay in Replay.objects.order_by("seq"):
        summary = replay.summary
        right = ", ".join(
            f"{arm} {each['total']:g} ({each['tokens']} tokens)" for arm, each in summary["arms"].items()
        )
        counts = f"{summary['cases']} cases and {summary['guards']} guards"
        print(f"{replay.proposal.key or replay.family.name}: {replay.verdict} on {counts}\n    {right}")
    print(f"{len(recorder.answers)} answers, {recorder.calls} of them new.")


if __name__ == "__main__":
    with scratch_database():
        solver = llm.configured("solver")
        assert solver is not None
        record(solver)
