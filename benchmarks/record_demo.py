"""Records the demo's answers from a real model, by loading the demo into a scratch database.

    MEMORYREVIEW_MODEL=smollm3-3b MEMORYREVIEW_MODEL_URL=http://127.0.0.1:8080/v1 \\
        .venv/bin/python benchmarks/record_demo.py

It asks only what the file lacks, and saves after each answer, so a stopped run can be resumed. At the
end it drops the answers that the demo no longer needs. To ask everything again, delete the file first.
"""

import json
import os
import sys
import tempfile
from pathlib import Path

from memoryreview.cli.base import open_database
from memoryreview.lib import llm

# A right answer is one word. A longer one is kept as far as it got.
ANSWER_TOKENS = 8


class Recorder:
    def __init__(self, model: llm.Model, path: Path) -> None:
        self.model, self.path = model, path
        self.answers: dict[str, str] = json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}
        self.used: set[str] = set()
        self.calls = 0

    def solve(self, system: str, task: str) -> str:
        from memoryreview.demo.recorded_answers import answer_key

        key = answer_key(system, task)
        if key not in self.answers:
            reply = self.model.complete(system, [{"role": "user", "content": task}], max_tokens=ANSWER_TOKENS)
            self.answers[key] = reply.text
            self.calls += 1
            self.save()
            print(f"{self.calls:4}  {task}  {reply.text!r}", file=sys.stderr)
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


def record(model: llm.Model) -> None:
    from memoryreview.demo import add_demo, recorded_answers
    from memoryreview.models import Replay

    recorder = Recorder(model, recorded_answers.PATH)
    add_demo(recorder.solve)
    recorder.drop_unused()
    for replay in Replay.objects.order_by("seq"):
        summary = replay.summary
        right = ", ".join(
            f"{arm} {each['total']:g} ({each['tokens']} tokens)" for arm, each in summary["arms"].items()
        )
        counts = f"{summary['cases']} cases and {summary['guards']} guards"
        print(f"{replay.proposal.key}: {replay.verdict} on {counts}\n    {right}")
    print(f"{len(recorder.answers)} answers, {recorder.calls} of them new.")


def main() -> None:
    model = llm.configured("solver")
    if model is None:
        sys.exit("Name the model with MEMORYREVIEW_MODEL and MEMORYREVIEW_MODEL_URL.")
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(MEMORYREVIEW_HOME=home, MEMORYREVIEW_DATABASE_URL="")
        open_database()
        record(model)


if __name__ == "__main__":
    try:
        main()
    except llm.ModelError as error:
        sys.exit(str(error))
