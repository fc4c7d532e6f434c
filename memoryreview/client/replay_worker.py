"""The `replay-worker` command: leases replay runs from the server, and answers them with the user's agent."""

import os
import queue
import re
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn
from urllib.parse import quote

import click
import httpx2

from .calls import Call
from .clients import Client
from .defaults import DEFAULT_URL
from .errors import Error, Refused
from .replay_agent import ERROR_CHARACTERS, Agent, Result, Run, load_function

POLL_SECONDS = 2.0
RETRY_SECONDS = 0.5
LONGEST_RETRY_SECONDS = 10.0
# With --once, exit with an error after an outage this long.
PATIENCE_SECONDS = 300.0
# The server plans the next batch after the last result is in, so one empty answer does not mean the end.
EMPTY_CLAIMS = 3

# Takes a description, the number of runs done, and the total if it is known.
ShowProgress = Callable[[str, int, int | None], None]


@click.command("replay-worker")
@click.argument("function", metavar="MODULE:FUNCTION")
@click.option(
    "--concurrency",
    type=click.IntRange(1, 100),
    default=1,
    show_default=True,
    help="How many runs to answer at a time.",
)
@click.option("--once", is_flag=True, help="Exit when nothing is left, instead of waiting for more.")
@click.option(
    "--url",
    envvar="MEMORYREVIEW_URL",
    default=DEFAULT_URL,
    show_default=True,
    show_envvar=True,
    help="The server's address.",
)
def replay_worker(function: str, concurrency: int, once: bool, url: str) -> None:
    """Answer replay cases with your own agent.

    FUNCTION takes a dict with id, family, task, messages, tools, metadata and prompt. It returns a string,
    or a dict with "output" or "tool_calls" and an optional "score". Set MEMORYREVIEW_TOKEN to a runner token.

    Each case is run several times, so the function must not act on the real world.
    """
    with RunnerClient(url, _token()) as client:
        agent = Agent(load_function(function))
        with _progress_bar() as show_progress:
            worker = Worker(client, agent, show_progress, concurrency=concurrency, once=once)
            with _stop_on_signals(worker):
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


def _print_error(message: str) -> None:
    # rich replaces sys.stderr, so that this appears above the progress bar.
    print(message, file=sys.stderr, flush=True)


@contextmanager
def _stop_on_signals(worker: "Worker") -> Iterator[None]:
    """Handle SIGINT and SIGTERM. The first only sets a flag, so that no finished result is lost."""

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


@contextmanager
def _progress_bar() -> Iterator[ShowProgress]:
    """Show a bar on standard error if rich is installed. The client package does not require it."""
    try:
        from rich.console import Console
        from rich.progress import Progress
    except ImportError:
        yield lambda description, done, total: None
        return
    with Progress(console=Console(stderr=True), transient=sys.stderr.isatty(), redirect_stdout=False) as bars:
        bar = bars.add_task("Waiting for runs", total=None)
        yield lambda text, done, total: bars.update(bar, description=text, completed=done, total=total)


class Outage(Exception):
    """The server is down or busy, and the same request may work later."""

    def __init__(self, cause: str, wait: float = 0.0) -> None:
        super().__init__(cause)
        self.wait = wait


class RunnerClient(Client):
    """Adds the routes of a runner token. It never retries, because `Worker` does that without blocking."""

    def __init__(self, url: str, token: str) -> None:
        self.url = _base_url(url)
        super().__init__(self.url, token, timeout=30, retries=0)

    def claim(self, limit: int) -> tuple[list[Run], int, float]:
        """Lease runs. Return them, the number still waiting, and the lease's length in seconds."""

        def read(body: Any) -> tuple[list[Run], int, float]:
            return list(body["items"]), int(body["waiting"]), float(body["lease_seconds"])

        try:
            return self._send(Call("POST", "replay/claim", {"limit": limit}, read))
        except Error as error:
            self._raise_outage_or_exit(error)

    def renew(self, ids: list[str]) -> None:
        self._post("replay/renew", {"ids": ids}, tolerated=(404, 409))

    def submit(self, run_id: str, result: Result) -> Error | None:
        """Send a run's result. Return the error if the server refuses it."""
        path = f"replay/runs/{quote(run_id, safe='')}"
        return self._post(path, result, tolerated=(400, 404, 409, 413, 422))

    def _post(self, path: str, fields: dict[str, Any], *, tolerated: tuple[int, ...]) -> Error | None:
        try:
            return self._send(Call("POST", path, fields, lambda body: None))
        except Error as error:
            if error.status not in tolerated:
                self._raise_outage_or_exit(error)
            return error

    def _raise_outage_or_exit(self, error: Error) -> NoReturn:
        if error.status is None:
            raise Outage(str(error.__cause__) or type(error.__cause__).__name__) from error
        if error.status in (408, 429) or error.status >= 500:
            raise Outage(f"HTTP {error.status}", min(error.retry_after or 0, PATIENCE_SECONDS)) from error
        if error.status == 401:
            raise click.ClickException(f"{self.url} does not accept the token. Check MEMORYREVIEW_TOKEN.")
        if error.status == 403:
            raise click.ClickException(f"MEMORYREVIEW_TOKEN must be a runner token. {_detail(error)}")
        raise click.ClickException(
            f"{self.url} did not answer as memoryreview does (HTTP {error.status}). "
            f"Check --url or MEMORYREVIEW_URL. {_detail(error)}".rstrip()
        )


def _base_url(url: str) -> str:
    try:
        address = httpx2.URL(url.strip().rstrip("/").removesuffix("/api/v1"))
    except (httpx2.InvalidURL, ValueError):
        address = httpx2.URL()
    if address.scheme not in ("http", "https") or not address.host or address.userinfo:
        raise click.UsageError("--url or MEMORYREVIEW_URL must look like https://memory.example.com.")
    return str(address)


def _detail(error: Error | None) -> str:
    return str(error.detail) if isinstance(error, Refused) else ""


class Worker:
    """Makes every request from one thread. A run counts towards `concurrency` until its result is sent."""

    def __init__(
        self, client: RunnerClient, agent: Agent, show_progress: ShowProgress, *, concurrency: int, once: bool
    ) -> None:
        self.answered = self.errors = 0
        self.stopping = False
        self._client, self._agent, self._concurrency, self._once = client, agent, concurrency, once
        self._show_progress = show_progress
        # Each leased run, with its result once it has one.
        self._leased: dict[str, Result | None] = {}
        self._waiting = self._empty_claims = 0
        self._claim_at = self._renew_at = self._retry_at = self._renew_every = 0.0
        self._down_since: float | None = None
        self._reached = self._said_stopping = False

    def work(self) -> None:
        while True:
            if time.monotonic() >= self._retry_at:
                self._contact_server()
            self._report_progress()
            if not self._leased and (self.stopping or (self._once and self._empty_claims >= EMPTY_CLAIMS)):
                return
            with suppress(queue.Empty):
                run_id, result = self._agent.finished.get(timeout=0.1)
                self._leased[run_id] = result

    def _contact_server(self) -> None:
        try:
            self._renew()
            for run_id, result in list(self._leased.items()):
                if result is not None:
                    self._submit(run_id, result)
            self._claim()
        except Outage as outage:
            self._back_off(outage)
        else:
            if self._down_since is not None:
                _print_error("The server is back.")
            self._down_since = None

    def _renew(self) -> None:
        now = time.monotonic()
        if self._leased and now >= self._renew_at:
            self._client.renew(list(self._leased))
            self._renew_at = now + self._renew_every

    def _submit(self, run_id: str, result: Result) -> None:
        error = self._client.submit(run_id, result)
        status = error.status if error else None
        if status in (400, 413, 422) and "error" not in result:
            reason = f"The result was refused (HTTP {status}). {_detail(error)}"
            refusal = {"error": reason[:ERROR_CHARACTERS].rstrip()}
            self._leased[run_id] = refusal
            self._submit(run_id, refusal)
            return
        del self._leased[run_id]
        # This result may have ended a batch.
        self._claim_at, self._empty_claims = 0.0, 0
        if "error" in result:
            self.errors += 1
            _print_error(f"Run {run_id} failed: {result['error']}")
        # A 409 may follow our own result, if its response was lost. A 404 means that the run was erased.
        elif status != 404:
            self.answered += 1

    def _claim(self) -> None:
        now, free = time.monotonic(), self._concurrency - len(self._leased)
        if self.stopping or free <= 0 or now < self._claim_at:
            return
        runs, self._waiting, lease = self._client.claim(free)
        self._reached, self._renew_every = True, lease / 3
        if not self._leased:
            self._renew_at = now + self._renew_every
        self._claim_at = now + POLL_SECONDS
        self._empty_claims = 0 if runs or self._waiting else self._empty_claims + 1
        for run in runs:
            # A lease that ran out during an outage may bring back a run that is still going.
            if run["id"] not in self._leased:
                self._leased[run["id"]] = None
                self._agent.start(run)

    def _back_off(self, outage: Outage) -> None:
        now, problem = time.monotonic(), f"Cannot reach {self._client.url} ({outage})."
        if self._down_since is None:
            self._down_since = now
            if self._once and not self._reached and not outage.wait:
                raise click.ClickException(f"{problem} Check --url or MEMORYREVIEW_URL.")
            _print_error(f"{problem} Trying again; no result is lost.")
        down_for = now - self._down_since
        if self._once and down_for > PATIENCE_SECONDS:
            raise click.ClickException(f"{problem} Unfinished runs are handed out again when it is back.")
        self._retry_at = now + max(outage.wait, min(max(down_for, RETRY_SECONDS), LONGEST_RETRY_SECONDS))

    def _report_progress(self) -> None:
        if self.stopping and self._leased and not self._said_stopping:
            self._said_stopping = True
            _print_error("Finishing the runs in hand. Press Ctrl-C again to leave them.")
        done, left = self.answered + self.errors, len(self._leased) + self._waiting
        description = f"{done:,} done, {len(self._leased)} running" if done or left else "Waiting for runs"
        self._show_progress(description, done, done + left or None)
