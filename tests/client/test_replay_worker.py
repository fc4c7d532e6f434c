import asyncio
import json
import os
import signal
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from memoryreview.cli import main
from memoryreview.client import replay_worker
from tests.world import World

# Only ever reached by a test that is failing.
LONG = 60
DROP = object()


class Routes(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        answer = self.server.answer(self.path.removeprefix("/api/v1/replay/"), body)
        if answer is not DROP:
            self.send_response(answer[0])
            self.end_headers()
            self.wfile.write(json.dumps(answer[1]).encode())

    def log_message(self, *arguments):
        pass


class Mock(ThreadingHTTPServer):
    """The runner's routes, with the faults that the real server cannot be made to have."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Routes)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.waiting, self.out, self.results = [], set(), {}
        self.faults = {"claim": [], "runs": [], "renew": []}
        self.lease, self.most_out, self.renewed = 120, 0, threading.Event()

    def add(self, *ids):
        run = {"family": "refunds", "messages": [], "prompt": "Memory"}
        self.waiting += [run | {"id": each, "task": f"Task {each}"} for each in ids]

    def answer(self, path, body):
        route, _, run_id = path.partition("/")
        if self.faults[route]:
            return self.faults[route].pop(0)
        if route == "claim":
            items, self.waiting = self.waiting[: body["limit"]], self.waiting[body["limit"] :]
            self.out |= {item["id"] for item in items}
            self.most_out = max(self.most_out, len(self.out))
            return 200, {"items": items, "waiting": len(self.waiting), "lease_seconds": self.lease}
        if route == "runs":
            self.out.remove(run_id)
            self.results[run_id] = body
        elif set(body["ids"]) == self.out:
            self.renewed.set()
        return 200, {}


@pytest.fixture
def mock():
    with Mock() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def work(monkeypatch, mock):
    monkeypatch.setattr(replay_worker, "POLL_SECONDS", 0)
    monkeypatch.setattr(replay_worker, "RETRY_SECONDS", 0)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(function, *options, status=0, name="their_agent:answer", url=mock.url, token="token"):
        monkeypatch.setitem(sys.modules, "their_agent", SimpleNamespace(answer=function))
        env = {"MEMORYREVIEW_URL": url, "MEMORYREVIEW_TOKEN": token}
        arguments = ["replay-worker", name, "--once", *options]
        result = CliRunner().invoke(main, arguments, env=env, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


def test_it_takes_a_replay_to_its_verdict(work, live_server, transactional_db):
    world = World()
    world.replayable(20)
    proposal = world.propose("Refund as a voucher.")
    seen = []

    def answer(run):
        seen.append(run)
        return "Voucher" if "as a voucher" in run["prompt"] else "cash"

    result = work(answer, "--concurrency", "3", url=live_server.url, token=world.runner.token)
    assert world.reread(proposal)["replay"]["verdict"] == "pass"
    assert result.stdout == f"Runs answered: {len(seen)}. Errors: 0.\n"
    assert seen[0].keys() == {"id", "family", "task", "messages", "tools", "metadata", "prompt"}
    assert len({run["id"] for run in seen}) == len(seen)
    assert world.fault() is None


def test_the_servers_reason_for_refusing_a_result_is_shown(work, live_server, transactional_db):
    world = World()
    world.replayable(6, grader="runner")
    proposal = world.propose()
    result = work(lambda run: "no score", url=live_server.url, token=world.runner.token, status=1)
    assert "the runner must" in result.stderr
    assert "the runner must" in world.reread(proposal)["replay"]["error"]


def test_a_wrong_token_or_address_is_explained(work, live_server, transactional_db):
    world, url = World(), live_server.url
    assert "does not accept the token" in work(str, url=url, token="wrong", status=1).stderr
    assert "must be a runner token" in work(str, url=url, token=world.agent.token, status=1).stderr
    assert "did not answer as memoryreview" in work(str, url=f"{url}/elsewhere", status=1).stderr
    assert "token create --role runner" in work(str, url=url, token="", status=1).stderr
    assert "must look like" in work(str, url="localhost:8000", status=2).stderr


@pytest.mark.parametrize(
    ("function", "name", "status", "words"),
    [
        (str, "their_agent", 2, "MODULE:FUNCTION"),
        (str, "no_such_module:answer", 1, "No module named 'no_such_module'"),
        (str, "their_agent:other", 1, "nothing called other"),
        ("text", "their_agent:answer", 1, "takes one argument"),
        (lambda task, prompt: "", "their_agent:answer", 1, "takes one argument"),
    ],
)
def test_a_wrong_function_is_explained_before_any_run_is_taken(work, mock, function, name, status, words):
    mock.add("a")
    assert words in work(function, name=name, status=status).stderr
    assert mock.waiting


def test_each_kind_of_return_is_posted(work, mock):
    returns = {
        "text": "",
        "scored": {"output": "x", "score": False},
        "unscored": {"output": "\ud800", "score": None},
        "nothing": None,
        "typo": {"output": "x", "scoer": 1},
        "nan": {"output": "x", "score": float("nan")},
    }
    mock.add(*returns, "raises", "exits")
    result = work(lambda run: sys.exit(3) if run["id"] == "exits" else returns[run["id"]])
    assert mock.results == {
        "text": {"output": ""},
        "scored": {"output": "x", "score": 0.0},
        "unscored": {"output": "\ud800"},
        "nothing": {
            "error": "TypeError: The function must return a string, "
            'or a dict with a string in "output" or "tool_calls".'
        },
        "typo": {
            "error": """TypeError: The function may return only "output", "tool_calls" and "score", """
            "not 'scoer'."
        },
        "nan": {"error": "ValueError: The score must be a number from 0 to 1."},
        "raises": {"error": "KeyError: 'raises'"},
        "exits": {"error": "SystemExit: 3"},
    }
    assert result.stdout == "Runs answered: 3. Errors: 5.\n"


def test_it_fills_its_slots_and_claims_no_more(work, mock):
    mock.add(*"abcdef")
    together = threading.Barrier(3, timeout=LONG)
    work(lambda run: str(together.wait()), "--concurrency", "3")
    assert (mock.most_out, [list(result) for result in mock.results.values()]) == (3, [["output"]] * 6)


def test_async_runs_share_a_loop_that_outlives_an_exit(work, mock):
    mock.add("exits", *"abcd")
    together = asyncio.Barrier(2)

    async def answer(run):
        if run["id"] == "exits":
            sys.exit(3)
        await asyncio.wait_for(together.wait(), LONG)
        return str(id(asyncio.get_running_loop()))

    work(answer, "--concurrency", "2")
    assert "SystemExit" in mock.results.pop("exits")["error"]
    assert len({mock.results[each]["output"] for each in "abcd"}) == 1


def test_a_long_run_has_its_lease_renewed(work, mock):
    mock.add("a")
    mock.lease = 0.3
    work(lambda run: str(mock.renewed.wait(LONG)))
    assert mock.results == {"a": {"output": "True"}}


def test_a_result_outlasts_an_outage_and_is_computed_once(work, mock):
    mock.add("a")
    mock.faults["runs"] = [DROP, (503, {}), (429, {})]
    calls = []
    result = work(lambda run: calls.append(run) or "kept")
    assert (len(calls), mock.results) == (1, {"a": {"output": "kept"}})
    assert "The server is back." in result.stderr


def test_once_does_not_wait_for_ever_on_a_server_that_is_down(work, mock, monkeypatch):
    mock.faults["claim"] = [DROP]
    assert "Check --url" in work(str, status=1).stderr
    monkeypatch.setattr(replay_worker, "PATIENCE_SECONDS", 0)
    mock.add("a")
    mock.faults["runs"] = [DROP] * 9
    assert "handed out again" in work(str, status=1).stderr


def test_a_run_that_is_already_answered_is_passed_over(work, mock):
    mock.add("a", "b")
    mock.faults["runs"] = [(409, {"detail": "Already."})]
    assert "failed" not in work(lambda run: "x").stderr
    assert mock.results == {"b": {"output": "x"}}


def test_once_looks_again_for_a_batch_that_comes_late(work, mock):
    mock.add("a")
    mock.faults["claim"] = [(200, {"items": [], "waiting": 0, "lease_seconds": 120})] * 2
    work(lambda run: "x")
    assert "a" in mock.results


AGENT = """
import sys
from django.conf import settings

def answer(run):
    print("started", flush=True)
    sys.stdin.buffer.raw.read(1)
    return f"Django is set up: {settings.configured}"
"""


@pytest.mark.process
@pytest.mark.parametrize("twice", [False, True], ids=["once", "twice"])
def test_ctrl_c_finishes_the_runs_in_hand_and_a_second_leaves_them(mock, tmp_path, twice):
    mock.add("a", "b")
    (tmp_path / "agent.py").write_text(AGENT)
    env = os.environ | {"MEMORYREVIEW_TOKEN": "token", "MEMORYREVIEW_HOME": str(tmp_path / "data")}
    command = [sys.executable, "-P", "-m", "memoryreview", "replay-worker", "agent:answer", "--url", mock.url]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, cwd=tmp_path, env=env, text=True, **pipes) as worker:
        try:
            assert worker.stdout.readline() == "started\n"
            worker.send_signal(signal.SIGINT)
            assert "Finishing the runs in hand" in worker.stderr.readline()
            if twice:
                worker.send_signal(signal.SIGINT)
            else:
                worker.stdin.close()
            assert worker.wait(LONG) == 1
        finally:
            worker.kill()
        assert "Traceback" not in worker.stderr.read()
    assert mock.results == ({} if twice else {"a": {"output": "Django is set up: False"}})
    assert len(mock.waiting) == 1
    assert not (tmp_path / "data").exists()
