import json
import signal

import pytest

from memoryreview.lib import limits
from tests.ops.fixtures import new_installation
from tests.ops.installation import is_running, wait_for

# The group keeps these on one xdist worker, so that the shared server starts once.
pytestmark = [pytest.mark.process, pytest.mark.xdist_group("serve")]


@pytest.fixture(scope="module")
def installation(tmp_path_factory):
    """Shared. No test signs in to it."""
    with new_installation(tmp_path_factory.mktemp("serve")) as installation:
        yield installation


def last_beat(installation, server):
    return installation.query(f"SELECT at FROM memoryreview_heartbeat WHERE name LIKE '%:{server.port}'")


def chunks(body):
    return (body[start : start + 50_000] for start in range(0, len(body), 50_000))


def test_the_link_is_printed_only_until_someone_signs_in(tmp_path):
    with new_installation(tmp_path) as installation:
        with installation.serving() as server:
            assert server.link.startswith(f"{server.url}/link/")
            assert "/link/" not in server.stderr
            busy = installation.run("serve", "--port", str(server.port))
            assert (busy.returncode, busy.stdout) == (1, "")
            assert busy.stderr.startswith(f"Error: Cannot listen on 127.0.0.1 port {server.port}: Address")
            # The second `serve` has not spoilt the first one's link.
            server.sign_in()
        with installation.serving() as server:
            assert server.stdout == ""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda n: n.name)
def test_no_process_outlives_serve(installation, number):
    with installation.serving() as server:
        assert server.link
        # By then the job cluster has forked its workers.
        wait_for(lambda: last_beat(installation, server))
        assert server.stop(number) == (-number if number == signal.SIGKILL else 0)
        assert "Traceback" not in server.stderr
        assert not server.answers()


def test_ctrl_c_while_the_worker_is_starting_is_as_clean(installation):
    with installation.serving("--workers", "2") as server:
        assert server.stop(signal.SIGINT) == 0
        assert "Traceback" not in server.stderr


class TestRunningServer:
    @pytest.fixture(scope="class")
    @staticmethod
    def server(installation):
        with installation.serving() as server:
            yield server

    @pytest.fixture(scope="class")
    @staticmethod
    def post(installation, server):
        token = installation.run("token", "create", "--role", "agent").stdout.strip()
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        return lambda content: server.request("POST", "/api/v1/episodes", content=content, headers=headers)

    def test_the_worker_runs_a_task(self, installation, server):
        wait_for(lambda: last_beat(installation, server))
        # The task is acknowledged, too: it will not come back.
        wait_for(lambda: not installation.query("SELECT id FROM django_q_ormq"))

    def test_it_listens_on_loopback_only(self, server):
        sockets = [each for process in server.descendants() for each in process.net_connections()]
        assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}

    def test_a_chunked_request_is_read_whole(self, post):
        task = "A long task. " * 20_000 + "The end."
        response = post(chunks(json.dumps({"family": "refunds", "task": task}).encode()))
        assert response.request.headers["Transfer-Encoding"] == "chunked"
        assert (response.status_code, response.json()["task"]) == (201, task)

    @pytest.mark.parametrize("send", [bytes, chunks])
    def test_the_request_limit_is_exact(self, post, send):
        body = json.dumps({"family": "refunds", "task": send.__name__}).encode()
        assert post(send(body.ljust(limits.REQUEST_BYTES))).status_code == 201
        for excess in (1, 10 * limits.MB):
            response = post(send(body.ljust(limits.REQUEST_BYTES + excess)))
            assert response.status_code == 413
            assert "25 MB" in response.json()["detail"]

    @pytest.mark.parametrize("victim", [0, 1, 2], ids=["tether", "leader", "child"])
    def test_a_killed_web_process_is_replaced(self, server, victim):
        before = server.part("web")
        before[victim].kill()
        wait_for(lambda: not any(map(is_running, before)) and server.answers())
        assert set(server.part("web")).isdisjoint(before)

    def test_a_killed_worker_is_replaced_and_takes_tasks(self, installation, server):
        wait_for(lambda: last_beat(installation, server))
        before = server.part("worker")
        before[1].kill()
        wait_for(lambda: not any(map(is_running, before)))
        beat = last_beat(installation, server)
        wait_for(lambda: last_beat(installation, server) != beat)
        assert "Restarting the worker process" in server.stderr


def test_a_command_says_when_it_makes_a_project(installation):
    said = [installation.run("token", "create", "--role", "agent", "--project", "nwe").stderr for _ in "ab"]
    assert ["Created the project nwe." in each for each in said] == [True, False]
