"""Two web servers and a worker on one database, set up as docs/how-to/deploy.md says."""

import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.ops.fixtures import new_installation
from tests.ops.installation import Installation, wait_for

pytestmark = [pytest.mark.process, pytest.mark.xdist_group("deployment")]

PUBLIC = "https://memory.example"
SETTINGS = {"URL": PUBLIC, "METRICS_TOKEN": "scrape", "LOG_FORMAT": "json", "LOG_LEVEL": "info"}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with new_installation(tmp_path_factory.mktemp("site")) as installation:
        installation.env |= {f"MEMORYREVIEW_{name}": value for name, value in SETTINGS.items()}
        installation.run("user", "add", "ada", "--role", "admin")
        token = installation.run("token", "create", "--role", "admin", "--user", "ada").stdout.strip()
        with (
            installation.serving("--only", "web") as one,
            installation.serving("--only", "web") as two,
            installation.serving("--only", "worker") as worker,
        ):
            yield SimpleNamespace(installation=installation, one=one, two=two, worker=worker, token=token)


def post(site, server, path, **body):
    headers = {"Authorization": f"Bearer {site.token}"}
    return server.request("POST", f"/api/v1{path}", json=body, headers=headers)


def propose(site, family, text):
    episode = post(site, site.one, "/episodes", family=family, task=text).json()["id"]
    fields = {"applies_when": "The order came from the web shop.", "confidence": 0.7, "sources": [episode]}
    return post(site, site.one, "/proposals", family=family, text=text, **fields).json()["id"]


def approve(site, server, proposal):
    return post(site, server, f"/proposals/{proposal}/decision", action="approve", revision=1)


def served(site, server, family):
    return [each["text"] for each in post(site, server, "/recall", family=family).json()["memories"]]


def scrape(server):
    text = server.request("GET", "/metrics", headers={"Authorization": "Bearer scrape"}).text
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]


def test_each_runs_only_its_half(site):
    wait_for(lambda: any(s.name == "memoryreview_worker_up" and s.value for s in scrape(site.one)))
    assert not site.one.part("worker") and not site.worker.part("web")


def test_a_revert_on_one_server_holds_at_the_next_recall_on_the_other(site):
    done = threading.Event()

    def keep_recalling():
        while not done.wait(0.01):
            served(site, site.two, "reverts")

    with ThreadPoolExecutor(2) as pool:
        load = [pool.submit(keep_recalling) for _ in range(2)]
        try:
            for text in ("Refund as a voucher.", "Ask for the receipt.", "Offer a repair first."):
                memory = approve(site, site.one, propose(site, "reverts", text)).json()["memory"]
                assert served(site, site.two, "reverts") == [text]
                post(site, site.one, f"/memories/{memory}/decision", action="revert", version=1)
                assert served(site, site.two, "reverts") == []
        finally:
            done.set()
    assert [each.exception() for each in load] == [None, None]


def test_of_32_clients_on_two_servers_one_decides(site):
    proposal = propose(site, "races", "Refund as a voucher.")
    with ThreadPoolExecutor(32) as pool:
        answers = pool.map(lambda server: approve(site, server, proposal), [site.one, site.two] * 16)
    assert sorted(answer.status_code for answer in answers) == [200] + [409] * 31
    assert served(site, site.two, "races") == ["Refund as a voucher."]


def test_behind_a_tls_proxy_cookies_are_secure_and_only_our_origin_may_post(site):
    proxied = {"Host": "memory.example", "X-Forwarded-Proto": "https"}
    link = site.installation.run("user", "link", "ada").stdout.split()[-1]
    signed_in = site.one.request("GET", link.removeprefix(PUBLIC), headers=proxied)
    cookies = signed_in.headers.get_list("Set-Cookie")
    assert signed_in.headers["Location"] == "/" and all("Secure" in cookie for cookie in cookies)
    proxied["Cookie"] = "; ".join(cookie.partition(";")[0] for cookie in cookies)
    page = site.two.request("GET", "/password", headers=proxied).text
    form = {"csrfmiddlewaretoken": re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', page)[1]}
    for origin, status in (("https://other.example", 403), (PUBLIC, 302)):
        answer = site.two.request("POST", "/sign-out", data=form, headers=proxied | {"Origin": origin})
        assert answer.status_code == status
    assert site.one.request("GET", "/sign-in", headers={"Host": "other.example"}).status_code == 400
    assert link.rpartition("/")[2] not in site.one.stderr


def test_health_and_metrics_answer_to_any_host_name(site):
    headers = {"Host": "web-1:8000", "Authorization": "Bearer scrape"}
    paths = ("/healthz", "/metrics", "/api/v1/openapi.json")
    assert [site.one.request("GET", path, headers=headers).status_code for path in paths] == [200, 200, 400]


def test_logs_and_metrics_count_requests_and_hold_no_text_or_secret(site):
    propose(site, "watched", "Mention the tangerine.")
    assert site.one.request("GET", "/metrics", headers={"Authorization": "Bearer no"}).status_code == 401
    samples = scrape(site.one)
    filed = {"method": "POST", "route": "/api/v1/proposals", "status": "201"}
    assert any(s.name == "memoryreview_request_seconds_count" and s.labels == filed for s in samples)
    assert any(s.name == "memoryreview_proposals_waiting" and s.value >= 1 for s in samples)
    lines = [json.loads(line) for line in site.one.stderr.splitlines() if line.startswith("{")]
    assert any(line.get("route") == filed["route"] and line["token"].startswith("tok_") for line in lines)
    assert not any(word in f"{site.one.stderr}{samples}" for word in ("tangerine", site.token))


def test_a_backup_taken_while_serving_moves_to_sqlite_and_back(site, tmp_path):
    propose(site, "moves", "Refund as a voucher.")
    with ThreadPoolExecutor(1) as pool:
        backup = pool.submit(site.installation.run, "backup", str(tmp_path / "first.zip"))
        for number in range(500):
            if not backup.done():
                post(site, site.two, "/episodes", family="moves", task=f"Order {number}").raise_for_status()
    assert backup.result().returncode == 0
    on_sqlite = Installation(tmp_path)
    report = on_sqlite.run("restore", "first.zip").stdout
    assert "default: OK." in report
    on_sqlite.run("backup", "second.zip")
    with new_installation(tmp_path / "last") as last:
        last.folder.mkdir(exist_ok=True)
        assert last.run("restore", str(tmp_path / "second.zip")).stdout == report
