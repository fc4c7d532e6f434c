"""No request stalls another, on a real server."""

import json
import socket
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import httpx2
import psycopg
import pytest

from tests.ops.fixtures import new_installation

pytestmark = [pytest.mark.process, pytest.mark.database, pytest.mark.xdist_group("front")]
RECALL = {"family": "refunds"}


@pytest.fixture(scope="module")
def installation(tmp_path_factory):
    with new_installation(tmp_path_factory.mktemp("front")) as installation:
        yield installation


@pytest.fixture(scope="module")
def tokens(installation):
    return [
        installation.run("token", "create", "--role", "agent", "--project", name).stdout.strip()
        for name in ("default", "other")
    ]


@pytest.fixture(scope="module")
def server(installation, tokens):
    with installation.serving("--only", "web") as server:
        yield server


def post(server, token, route, body):
    return server.request("POST", f"/api/v1/{route}", json=body, headers={"Authorization": f"Bearer {token}"})


def begin(server, path, *headers):
    """Send the start of a request, and no more."""
    client = socket.create_connection(("127.0.0.1", server.port), timeout=20)
    lines = [
        f"POST {path} HTTP/1.1",
        "Host: 127.0.0.1",
        "Transfer-Encoding: chunked",
        *headers,
        "",
        "1",
        "{",
        "",
    ]
    client.sendall("\r\n".join(lines).encode())
    return client


def test_slow_clients_hold_up_nobody_and_a_stranger_is_refused_unread(server, tokens):
    known = f"Authorization: Bearer {tokens[0]}"
    kinds = [("/api/v1/episodes",), ("/sign-in",), ("/api/v1/recall", known), ("/api/v1/episodes", known)]
    with ExitStack() as stack:
        clients = [stack.enter_context(begin(server, *kind)) for kind in kinds * 50]
        assert server.answers()
        assert post(server, tokens[0], "recall", RECALL).status_code == 200
        assert post(server, tokens[0], "episodes", RECALL | {"task": "Quick"}).status_code == 201
        assert clients[0].recv(1000).startswith(b"HTTP/1.1 401")
    assert "Traceback" not in server.stderr


def test_an_unfinished_large_body_holds_up_no_other_and_is_not_stored(installation, server, tokens):
    body = json.dumps(RECALL | {"task": "Unfinished " * 10_000}).encode()
    head = (
        f"POST /api/v1/episodes HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {tokens[0]}\r\n"
        f"Content-Length: {len(body) + 50}\r\n\r\n"
    ).encode()
    with ExitStack() as stack:
        for sent in [body[:4]] * 8 + [body]:
            client = stack.enter_context(socket.create_connection(("127.0.0.1", server.port)))
            client.sendall(head + sent)
        assert post(server, tokens[0], "episodes", RECALL | {"task": "Whole " * 20_000}).status_code == 201
        client.close()
        assert post(server, tokens[0], "episodes", RECALL | {"task": "Later " * 20_000}).status_code == 201
        assert not installation.query("SELECT id FROM memoryreview_episode WHERE task LIKE 'Unfinished%'")


def test_a_large_form_needs_a_signed_in_user(server):
    assert "Sign in first" in server.request("POST", "/sign-in", content=b"x" * 100_000).text


def test_a_refusal_keeps_the_connection(server):
    with closing(HTTPConnection("127.0.0.1", server.port)) as client:
        client.connect()
        first = client.sock
        for _ in range(60):
            client.request("POST", "/api/v1/episodes", b"x" * 50_000, {"Authorization": "Bearer mr_unknown"})
            response = client.getresponse()
            assert (response.status, json.load(response)["status"], client.sock) == (401, 401, first)


def test_waiting_writers_hold_up_no_recall_and_each_gets_its_own_answer(installation, server, tokens):
    url = installation.env["MEMORYREVIEW_DATABASE_URL"]
    database = psycopg.connect(url) if url else sqlite3.connect(installation.home / "memoryreview.sqlite3")
    bodies = [RECALL | {"key": f"run-{number % 39}", "task": f"Task {number}"} for number in range(40)]
    with closing(database), ThreadPoolExecutor(40) as threads:
        database.execute(
            "UPDATE memoryreview_head SET seq = seq WHERE project_id IN "
            "(SELECT id FROM memoryreview_project WHERE name = 'default')"
        )
        writes = [threads.submit(post, server, tokens[0], "episodes", body) for body in bodies]
        for _ in range(10):
            assert server.answers() and post(server, tokens[0], "recall", RECALL).status_code == 200
        if url:
            assert post(server, tokens[1], "episodes", bodies[0]).status_code == 201
        assert not any(each.done() for each in writes)
        database.rollback()
        answers = [each.result() for each in writes]
    assert sorted(each.status_code for each in answers) == [201] * 39 + [409]
    assert [each.json()["task"] for each in answers[1:-1]] == [body["task"] for body in bodies[1:-1]]
    assert installation.run("verify").returncode == 0


def test_the_shortcut_answers_as_django_does(installation, server, tokens):
    narrow, runner = (
        installation.run("token", "create", *options).stdout.strip()
        for options in (("--role", "agent", "--family", "other"), ("--role", "runner"))
    )
    episode = RECALL | {"key": "same", "task": "Twice"}
    post(server, tokens[0], "episodes", episode).raise_for_status()
    calls = [
        (200, tokens[0], "recall", RECALL | {"session": "s"}),
        (200, tokens[0], "episodes", episode),
        (409, tokens[0], "episodes", episode | {"task": "Other"}),
        (422, tokens[0], "episodes", []),
        (422, tokens[0], "recall", RECALL | {"limit": "many"}),
        (403, tokens[0], "recall", RECALL | {"examples": 1}),
        *((403, token, "recall", RECALL) for token in (narrow, runner)),
        *((403, token, "episodes", episode) for token in (narrow, runner)),
    ]
    for number, (status, token, route, body) in enumerate(calls, 1):
        # Django answers the first request to each host name.
        headers = {"Authorization": f"Bearer {token}", "Host": f"localhost:{number}"}
        usual = server.request("POST", f"/api/v1/{route}", json=body, headers=headers)
        short = post(server, token, route, body)
        for answer in (usual, short):
            del answer.headers["Date"]
        assert (short.status_code, short.content) == (status, usual.content)
        assert dict(short.headers) == dict(usual.headers)
    headers = {"Authorization": f"Bearer {tokens[0]}", "Host": "elsewhere.example"}
    assert server.request("POST", "/api/v1/recall", json=RECALL, headers=headers).status_code == 400


def test_a_huge_page_and_a_static_file_arrive_whole(installation, server, tokens):
    tasks = [f"{number} 山" * 8000 for number in range(30)]
    for task in tasks:
        post(server, tokens[1], "episodes", {"family": "long", "task": task}).raise_for_status()
    installation.run("user", "add", "bo", "--role", "viewer", "--project", "other")
    viewer = installation.run("token", "create", "--role", "viewer", "--user", "bo", "--project", "other")
    headers = {"Authorization": f"Bearer {viewer.stdout.strip()}"}
    page = server.request("GET", "/api/v1/episodes?family=long&limit=29", headers=headers).json()
    assert [each["task"] for each in page["items"]] == tasks[:0:-1] and page["next"]
    file = next(Path("static").glob("**/*.css"))
    assert server.request("GET", f"/{file}").content == file.read_bytes()
    assert server.request("HEAD", f"/{file}").headers["Content-Length"] == str(file.stat().st_size)


def test_large_requests_go_on_after_their_process_is_killed(server, tokens):
    def send(number):
        return post(server, tokens[0], "episodes", RECALL | {"task": f"{number} " * 50_000}).status_code

    assert send(1) == 201
    for helper in [each for each in server.descendants() if each.nice() > server.process.nice()]:
        helper.kill()
    assert (send(2), send(3)) == (503, 201)


def test_a_member_uploads_a_large_file_and_downloads_the_log(installation, server):
    installation.run("user", "add", "ada", "--role", "admin")
    link = urlsplit(installation.run("user", "link", "ada").stdout.strip()).path
    with httpx2.Client(base_url=server.url, follow_redirects=True, trust_env=False, timeout=60) as browser:
        browser.get(link)
        browser.get("/p/default/import").raise_for_status()
        lines = "".join(json.dumps(RECALL | {"task": f"Task {number}"}) + "\n" for number in range(3000))
        form = {"csrfmiddlewaretoken": browser.cookies["csrftoken"]}
        page = browser.post("/p/default/import", data=form, files={"files": ("runs.jsonl", lines)})
        assert "/up_" in page.raise_for_status().url.path
        log = browser.get("/p/default/audit/export.jsonl").raise_for_status()
    assert "Content-Length" not in log.headers
    assert len([json.loads(line) for line in log.text.splitlines()]) > 1
