"""What the benchmarks that call a model share: a scratch database, and answers kept on disk."""

import json
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any
from unittest.mock import patch

from memoryreview.cli.base import open_database
from memoryreview.lib import llm
from memoryreview.lib.llm.chat import normalise
from memoryreview.lib.llm.config import Role
from memoryreview.lib.text.cleaning import digest


class Answers:
    """Each answer is kept under its exact request, so a rerun pays only for the prompts that changed."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        lines = path.read_text(encoding="utf-8").splitlines() if path and path.exists() else []
        self.kept = {row["key"]: row for row in map(json.loads, lines)}
        self.used: set[str] = set()

    def ask(
        self, model: str, call: Callable[..., llm.Reply], system: str, messages: list[Any], **options: Any
    ) -> llm.Reply:
        # By what is sent, so that equal requests share an answer however their messages were put together.
        chat = normalise(system, messages, options.get("tools", ()))
        asked = {"answer_tokens": 1024, "temperature": 0.0} | options | {"tools": chat.tools}
        # As text, because the order of a schema's fields is the order in which a model writes them.
        settings = [[name, asked[name]] for name in sorted(asked)]
        key = digest(json.dumps([model, chat.system, chat.messages, settings]))[:24]
        if key not in self.kept:
            started = time.monotonic()
            try:
                row: dict[str, Any] = {"reply": asdict(call(system, messages, **options))}
            except llm.ModelError as error:
                if not error.cut_off:
                    raise
                row = {"cut_off": error.text, "error": str(error)}
            self._keep({"key": key, "seconds": round(time.monotonic() - started, 2)} | row)
        self.used.add(key)
        if "cut_off" in (kept := self.kept[key]):
            cut_off = llm.ModelError(kept["error"], permanent=True)
            cut_off.cut_off, cut_off.text = True, kept["cut_off"]
            raise cut_off
        return llm.Reply(**kept["reply"])

    def cost(self) -> dict[str, float]:
        """Of the distinct requests that this process needed, whenever they were first answered."""
        rows = [self.kept[key] for key in self.used]
        return {"calls": len(rows), "seconds": round(sum(row["seconds"] for row in rows))}

    def _keep(self, row: dict[str, Any]) -> None:
        self.kept[row["key"]] = row
        if self.path:
            with self.path.open("a", encoding="utf-8") as file:
                file.write(json.dumps(row, ensure_ascii=False) + "\n")


class _Remembering:
    def __init__(self, model: llm.Model, answers: Answers) -> None:
        self.name, self._model, self._answers = model.name, model, answers
        self.effort = model.effort

    def complete(self, system: str, messages: list[Any], **options: Any) -> llm.Reply:
        return self._answers.ask(self.name, self._model.complete, system, messages, **options)

    def answer(self, system: str, messages: list[Any], **options: Any) -> llm.Reply:
        return self._answers.ask(self.name, self._model.answer, system, messages, **options)


@contextmanager
def remembering(path: Path | None) -> Iterator[Answers]:
    """Within it, every call that the product makes to a model goes through the file."""
    answers, configured = Answers(path), llm.configured

    def wrapped(role: Role) -> _Remembering | None:
        model = configured(role)
        return _Remembering(model, answers) if model else None

    with patch.object(llm, "configured", wrapped):
        yield answers


@contextmanager
def scratch_database() -> Iterator[None]:
    """Modules that use the product's tables can be imported only inside it."""
    try:
        if not (llm.configured("solver") and llm.configured("consolidator")):
            sys.exit("Name the model with MEMORYREVIEW_MODEL and MEMORYREVIEW_MODEL_URL.")
        with tempfile.TemporaryDirectory() as home:
            os.environ.update(MEMORYREVIEW_HOME=home, MEMORYREVIEW_DATABASE_URL="")
            open_database()
            yield
    except llm.ModelError as error:
        sys.exit(str(error))
