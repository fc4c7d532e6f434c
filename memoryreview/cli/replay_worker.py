"""Runs the user's own agent on replay cases. It is only a client: it opens no database and no data folder."""

import asyncio
import importlib
import inspect
import json
import numbers
import os
import queue
import re
import signal
import sys
import threading
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import click
from rich.progress import Progress

from memoryreview.cli.base import progress_bars
from memoryreview.lib.text.cleaning import clean

if TYPE_CHECKING:
    import httpx

POLL_SECONDS = 2.0
RETRY_SECONDS = 0.5
LONGEST_RETRY_SECONDS = 10.0
# With --once, a script must hear of a server that stays down.
PATIENCE_SECONDS = 300.0
# The server plans the next batch after the last result is in, so one empty answer does not mean the end.
EMPTY_CLAIMS = 3
ERROR_CHARACTERS = 1000
FIELDS = ("id", "family", "task", "messages", "prompt")

Run = dict[str, Any]
Result = dict[str, Any]
Function = Callable[[Run], Any]


@click.command("replay-worker")
@click.argument("function", metavar="MODULE:FUNCTION")
@click.option(
    "--concurrency", type=click.IntRange(1, 100), default=1, show_default=True, help="Runs at a time."
)
@click.option("--once", is_flag=True, help="Exit when nothing is left, instead of waiting for more.")
@click.option(
    "--url", envvar="MEMORYREVIEW_URL", default="http://127.0.0.1:8000", show_default=True, show_envvar=True
)
def replay_worker(function: str, concurrency: int, once: bool, url: str) -> None:
    """Answer replay cases with your own agent.

    FUNCTION takes a dict with id, family, task, messages and prompt. It returns a string, or a dict with
    "output" and an optional "score". Set MEMORYREVIEW_TOKEN to a runner token.

    Each case is run several times, so the function must not act on the real world.
    """
    with closing(Server(url, _token())) as server:
        agent = Agent(_load(function))
        with progress_bars() as bars:
            worker = Worker(server, agent, bars, concurrency=concurrency, once=once)
            with _stopping(worker):
                worker.work()
    click.echo(f"Runs answered: {worker.answered:,}. Errors: {worker.errors:,}.")
    if worker.stopping or (worker.errors and not worker.answered):
        sys.exit(1)


def _token() -> str:
    token = os.environ.get("MEMORYREVIEW_TOKEN", "").strip()
    if not re.fullmatch(r"[!-~]+", token):
        raise click.ClickException(
            "Set MEMORYREVIEW_TOKEN to a token from `memoryreview token create --role runner`."
        )
    return token


def _load(name: str) -> Function:
    module_name, _, attributes = name.partition(":")
    if not all(part.isidentifier() for part in attributes.split(".")) or not module_name:
        raise click.UsageError("Name the function as MODULE:FUNCTION, such as my_agent:answer.")
    sys.path.insert(0, str(Path.cwd()))
    try:
        module = importlib.import_module(module_name.removesuffix(".py").replace("/", "."))
    except Exception as error:
        raise click.ClickException(f"Cannot import {module_name}: {_describe(error)}") from error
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


def _describe(error: BaseException) -> str:
    return clean(f"{type(error).__name__}: {error}".removesuffix(": "))[:ERROR_CHARACTERS]


def _note(message: str) -> None:
    # Through sys.stderr as it is now, which prints above the progress bar.
    print(message, file=sys.stderr, flush=True)


@contextmanager
def _stopping(worker: "Worker") -> Iterator[None]:
    """The first signal only sets a flag, so that it cannot land between taking a result and posting it."""

    def stop(number: int, frame: object) -> None:
        if worker.stopping:
            raise click.ClickException("Stopped. Unfinished runs are handed out again when their leases end.")
        worker.stopping = True

    before = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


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
            return _result(value)
        # Even sys.exit(): a run that vanished would have its lease renewed for ever.
        except BaseException as error:
            return {"error": _describe(error)}


async def _awaited(value: Awaitable[Any]) -> Any:
    try:
        return await value
    except (SystemExit, KeyboardInterrupt) as error:
        # These two would stop the loop, and every other run on it.
        raise RuntimeError(_describe(error)) from error


def _result(value: Any) -> Result:
    given = {"output": value} if isinstance(value, str) else value
    if not isinstance(given, dict) or not isinstance(given.get("output"), str):
        raise TypeError('The function must return a string, or a dict with a string in "output".')
    if unknown := given.keys() - {"output", "score"}:
        raise TypeError(f'The function may return only "output" and "score", not {unknown.pop()!r}.')
    score = given.get("score")
    if score is None:
        return {"output": given["output"]}
    if not isinstance(score, numbers.Real) or not 0 <= float(score) <= 1:
        raise ValueError("The score must be a number from 0 to 1.")
    return {"output": given["output"], "score": float(score)}


class Unavailable(Exception):
    """The server is down or busy, and the same request may work later."""

    def __init__(self, cause: str, wait: float = 0.0) -> None:
        super().__init__(cause)
        self.wait = wait


class Server:
    def __init__(self, url: str, token: str) -> None:
        # Here, so that the other commands start without it.
        import httpx

        try:
            address = httpx.URL(url.strip().rstrip("/").removesuffix("/api/v1"))
        except (httpx.InvalidURL, ValueError):
            address = httpx.URL()
        if address.scheme not in ("http", "https") or not address.host or address.userinfo:
            raise click.UsageError("--url or MEMORYREVIEW_URL must look like https://memory.example.com.")
        self.url = str(address)
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        self._client = httpx.Client(base_url=f"{self.url}/api/v1/replay", headers=headers, timeout=30)

    def close(self) -> None:
        self._client.close()

    def claim(self, limit: int) -> tuple[list[Run], int, float]:
        """The runs, how many more are waiting, and the length of the lease."""
        response = self._post("claim", {"limit": limit})
        try:
            body = response.json()
            return list(body["items"]), int(body["waiting"]), float(body["lease_seconds"])
        except (ValueError, KeyError, TypeError) as error:
            raise self._unexpected(response) from error

    def renew(self, ids: list[str]) -> None:
        self._post("renew", {"ids": ids}, 404, 409)

    def answer(self, run_id: str, result: Result) -> tuple[int, str]:
        response = self._post(f"runs/{quote(run_id, safe='')}", result, 400, 404, 409, 413, 422)
        return response.status_code, _detail(response)

    def _post(self, path: str, body: dict[str, Any], *expected: int) -> "httpx.Response":
        import httpx

        try:
            # Escaped, since a lone surrogate cannot be sent as UTF-8.
            response = self._client.post(path, content=json.dumps(body))
        except httpx.RequestError as error:
            raise Unavailable(str(error) or type(error).__name__) from error
        status = response.status_code
        if response.is_success or status in expected:
            return response
        if status in (408, 429) or status >= 500:
            wait = response.headers.get("retry-after", "")
            raise Unavailable(f"HTTP {status}", min(float(wait), PATIENCE_SECONDS) if wait.isdecimal() else 0)
        if status == 401:
            raise click.ClickException(f"{self.url} does not accept the token. Check MEMORYREVIEW_TOKEN.")
        if status == 403:
            raise click.ClickException(f"MEMORYREVIEW_TOKEN must be a runner token. {_detail(response)}")
        raise self._unexpected(response)

    def _unexpected(self, response: "httpx.Response") -> click.ClickException:
        return click.ClickException(
            f"{self.url} did not answer as memoryreview does (HTTP {response.status_code}). "
            f"Check --url or MEMORYREVIEW_URL. {_detail(response)}".rstrip()
        )


def _detail(response: "httpx.Response") -> str:
    try:
        return str(response.json()["detail"])
    except (ValueError, KeyError, TypeError):
        return ""


class Worker:
    """Does all the talking to the server from one thread. A run holds its slot until its result is in."""

    def __init__(self, server: Server, agent: Agent, bars: Progress, *, concurrency: int, once: bool) -> None:
        self.answered = self.errors = 0
        self.stopping = False
        self._server, self._agent, self._concurrency, self._once = server, agent, concurrency, once
        self._bars, self._bar = bars, bars.add_task("Waiting for runs", total=None)
        # Each leased run, with its result once it has one.
        self._held: dict[str, Result | None] = {}
        self._waiting = self._empty_claims = 0
        self._claim_at = self._renew_at = self._retry_at = self._renew_every = 0.0
        self._down_since: float | None = None
        self._reached = self._said_stopping = False

    def work(self) -> None:
        while True:
            if time.monotonic() >= self._retry_at:
                self._talk()
            self._show()
            if not self._held and (self.stopping or (self._once and self._empty_claims >= EMPTY_CLAIMS)):
                return
            with suppress(queue.Empty):
                run_id, result = self._agent.finished.get(timeout=0.1)
                self._held[run_id] = result

    def _talk(self) -> None:
        try:
            self._renew()
            for run_id, result in list(self._held.items()):
                if result is not None:
                    self._post(run_id, result)
            self._claim()
        except Unavailable as outage:
            self._back_off(outage)
        else:
            if self._down_since is not None:
                _note("The server is back.")
            self._down_since = None

    def _renew(self) -> None:
        now = time.monotonic()
        if self._held and now >= self._renew_at:
            self._server.renew(list(self._held))
            self._renew_at = now + self._renew_every

    def _post(self, run_id: str, result: Result) -> None:
        status, detail = self._server.answer(run_id, result)
        if status in (400, 413, 422) and "error" not in result:
            refusal = {
                "error": f"The result was refused (HTTP {status}). {detail}"[:ERROR_CHARACTERS].rstrip()
            }
            self._held[run_id] = refusal
            self._post(run_id, refusal)
            return
        del self._held[run_id]
        # This result may have ended a batch.
        self._claim_at, self._empty_claims = 0.0, 0
        if "error" in result:
            self.errors += 1
            _note(f"Run {run_id} failed: {result['error']}")
        # A 409 may be our own result, whose receipt was lost. A 404 is a run that has since been erased.
        elif status != 404:
            self.answered += 1

    def _claim(self) -> None:
        now, free = time.monotonic(), self._concurrency - len(self._held)
        if self.stopping or free <= 0 or now < self._claim_at:
            return
        runs, self._waiting, lease = self._server.claim(free)
        self._reached, self._renew_every = True, lease / 3
        if not self._held:
            self._renew_at = now + self._renew_every
        self._claim_at = now + POLL_SECONDS
        self._empty_claims = 0 if runs or self._waiting else self._empty_claims + 1
        for run in runs:
            # A lease that ran out during an outage may bring back a run that is still going.
            if run["id"] not in self._held:
                self._held[run["id"]] = None
                self._agent.start(run)

    def _back_off(self, outage: Unavailable) -> None:
        now, problem = time.monotonic(), f"Cannot reach {self._server.url} ({outage})."
        if self._down_since is None:
            self._down_since = now
            if self._once and not self._reached and not outage.wait:
                raise click.ClickException(f"{problem} Check --url or MEMORYREVIEW_URL.")
            _note(f"{problem} Trying again; no result is lost.")
        down_for = now - self._down_since
        if self._once and down_for > PATIENCE_SECONDS:
            raise click.ClickException(f"{problem} Unfinished runs are handed out again when it is back.")
        self._retry_at = now + max(outage.wait, min(max(down_for, RETRY_SECONDS), LONGEST_RETRY_SECONDS))

    def _show(self) -> None:
        if self.stopping and self._held and not self._said_stopping:
            self._said_stopping = True
            _note("Finishing the runs in hand. Press Ctrl-C again to leave them.")
        done, left = self.answered + self.errors, len(self._held) + self._waiting
        words = f"{done:,} done, {len(self._held)} running" if done or left else "Waiting for runs"
        self._bars.update(self._bar, description=words, completed=done, total=done + left or None)
