"""Loads the user's agent function for the replay worker, and calls it on each run."""

import asyncio
import importlib
import inspect
import json
import numbers
import queue
import sys
import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import reduce
from pathlib import Path
from typing import Any

import click

from .text import clean

ERROR_CHARACTERS = 1000
FIELDS = ("id", "family", "task", "messages", "tools", "metadata", "prompt")

Run = dict[str, Any]
Result = dict[str, Any]
Function = Callable[[Run], Any]


def load_function(name: str) -> Function:
    module_name, _, attributes = name.partition(":")
    if not all(part.isidentifier() for part in attributes.split(".")) or not module_name:
        raise click.UsageError("Name the function as MODULE:FUNCTION, such as my_agent:answer.")
    sys.path.insert(0, str(Path.cwd()))
    try:
        module = importlib.import_module(module_name.removesuffix(".py").replace("/", "."))
    except Exception as error:
        raise click.ClickException(f"Cannot import {module_name}: {_error_text(error)}") from error
    try:
        function: Any = reduce(getattr, attributes.split("."), module)
    except AttributeError as error:
        raise click.ClickException(f"{module_name} has nothing called {attributes}.") from error
    if not _takes_one_argument(function):
        raise click.ClickException(f"{name} must be a function that takes one argument, the run.")
    return function  # type: ignore[no-any-return]


def _takes_one_argument(function: Any) -> bool:
    try:
        # Some built-in functions have no signature to check.
        with suppress(ValueError):
            inspect.signature(function).bind({})
    except TypeError:
        return False
    return True


def _error_text(error: BaseException) -> str:
    return clean(f"{type(error).__name__}: {error}".removesuffix(": "))[:ERROR_CHARACTERS]


class Agent:
    """Calls the user's function, on daemon threads so that one that hangs cannot keep the process alive."""

    def __init__(self, function: Function) -> None:
        self.finished: queue.SimpleQueue[tuple[str, Result]] = queue.SimpleQueue()
        self._function = function
        # One loop for every run, since an async client belongs to the loop that first used it.
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def start(self, run: Run) -> None:
        run_id = run["id"]
        threading.Thread(target=lambda: self.finished.put((run_id, self._answer(run))), daemon=True).start()

    def _answer(self, run: Run) -> Result:
        try:
            value = self._function({name: run.get(name) for name in FIELDS})
            if inspect.isawaitable(value):
                value = asyncio.run_coroutine_threadsafe(_awaited(value), self._loop).result()
            return _validate_result(value)
        # This includes sys.exit(): a run with no result would have its lease renewed forever.
        except BaseException as error:
            return {"error": _error_text(error)}


async def _awaited(value: Awaitable[Any]) -> Any:
    try:
        return await value
    except (SystemExit, KeyboardInterrupt) as error:
        # These two would stop the loop, and every other run on it.
        raise RuntimeError(_error_text(error)) from error


def _validate_result(value: Any) -> Result:
    given = {"output": value} if isinstance(value, str) else value
    if not isinstance(given, dict) or not (isinstance(given.get("output"), str) or given.get("tool_calls")):
        raise TypeError(
            'The function must return a string, or a dict with a string in "output" or "tool_calls".'
        )
    if unknown := given.keys() - {"output", "tool_calls", "score"}:
        raise TypeError(
            f'The function may return only "output", "tool_calls" and "score", not {unknown.pop()!r}.'
        )
    result = {"output": given.get("output") or ""}
    if given.get("tool_calls"):
        # This fails here, as the run's error, if the calls are not plain JSON.
        result["tool_calls"] = json.loads(json.dumps(given["tool_calls"], allow_nan=False))
    score = given.get("score")
    if score is None:
        return result
    if not isinstance(score, numbers.Real) or not 0 <= float(score) <= 1:
        raise ValueError("The score must be a number from 0 to 1.")
    return result | {"score": float(score)}
