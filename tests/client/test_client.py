import asyncio
import math
import re
import subprocess
import sys
import threading
from dataclasses import dataclass
from decimal import Decimal

import httpx2
import pytest
from openai.types.chat import ChatCompletionMessage

from memoryreview import client as memoryreview
from memoryreview.client import AsyncClient, Client
from memoryreview.client.jsonable import fit_episode
from tests.ops.installation import free_port


@pytest.fixture
def client(live_server, transactional_db, world):
    with Client(live_server.url, world.agent.token) as client:
        yield client


@pytest.fixture
def pauses(monkeypatch):
    taken = []
    monkeypatch.setattr("memoryreview.client.clients.time", type("Clock", (), {"sleep": taken.append}))
    return taken


def answering(*responses, **options):
    """A client whose server gives these answers in turn, and the requests that it got."""
    client, requests = Client("http://127.0.0.1:1", "token", **options), []

    def answer(request):
        requests.append(request)
        return responses[len(requests) - 1]

    client._http = httpx2.Client(**client._wire.options, transport=httpx2.MockTransport(answer))
    return client, requests


def test_it_does_not_load_django():
    code = "import sys, memoryreview.client; sys.exit('django' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_whole_loop(client, world):
    episode = client.record("refunds", task="Refund order 88", outcome="success")
    proposal = client.propose(
        "refunds", "Refund as a voucher.", sources=[episode.id], applies_when="Web.", confidence=0.8
    )
    assert client.recall("refunds").prompt == ""
    world.decide({"id": proposal.id, "revision": 1})
    assert client.proposal(proposal.id).state == "approved"
    with client.episode("refunds", "Refund order 91", subject="kim") as run:
        run.messages.append(ChatCompletionMessage(role="assistant", content="Done."))
        run.outcome = "success"
    assert "voucher" in run.prompt and client.feedback(run.id, outcome="failure").outcome == "failure"
    assert world.viewer.get(f"/episodes/{run.id}")["messages"] == [{"role": "assistant", "content": "Done."}]
    assert world.viewer.get(f"/episodes/{run.id}/memory")["inferred"] is False
    with pytest.raises(memoryreview.Invalid, match="confidence") as caught:
        client.propose("refunds", "Sure.", confidence=2)
    assert (caught.value.status, caught.value.field) == (422, "confidence")


def test_a_block_that_raises_is_recorded_with_no_invented_outcome(client, world):
    with pytest.raises(KeyError), client.episode("refunds", "Refund order 91"):
        raise KeyError
    (episode,) = world.viewer.get("/episodes")["items"]
    assert (episode["outcome"], episode["metadata"]) == ("unknown", {"error": "KeyError"})


def test_the_async_client_does_the_same(client, live_server, world):
    async def talk():
        async with AsyncClient(live_server.url, world.agent.token) as client:
            await client.note("refunds", "Likes tea.", session="s", subject="kim", durable=True)
            async with client.episode("refunds", "Tea?", session="s", subject="kim") as run:
                pass
            await client.write_file("refunds", "a.md", "One.", session="s")
            return (
                run,
                await client.end_session("s", subject="kim"),
                await client.files("refunds", session="s"),
            )

    run, (proposal,), (file,) = asyncio.run(talk())
    assert "Likes tea." in run.prompt and proposal.sources == [run.id] and file.state == "pending"
    assert {name for name in vars(Client) if name[0] != "_"} == {
        name for name in vars(AsyncClient) if name[0] != "_"
    }


def test_a_server_that_is_down_raises_or_by_choice_gives_no_memory(pauses, caplog):
    url = f"http://127.0.0.1:{free_port()}"
    with pytest.raises(memoryreview.Unavailable, match="cannot be reached"):
        Client(url, "token").recall("refunds")
    assert len(pauses) == 2
    lenient = Client(url, "token", fail_open=True)
    with lenient.episode("refunds", "Refund order 91") as run:
        pass
    assert (run.prompt, run.recall.available, run.id) == ("", False, None) and "not recorded" in caplog.text
    with pytest.raises(memoryreview.Unavailable):
        lenient.propose("refunds", "Lost?")


def test_a_retry_sends_the_same_key_and_a_refusal_is_not_retried(pauses):
    refusal = httpx2.Response(401, json={"detail": "Unknown."})
    client, requests = answering(
        httpx2.Response(503), httpx2.Response(429, headers={"Retry-After": "2"}), refusal, retries=9
    )
    with pytest.raises(memoryreview.Unauthenticated):
        client.propose("refunds", "Once.")
    assert len(requests) == 3 and len({request.content for request in requests}) == 1 and pauses[1] == 2


def test_a_wrong_token_is_never_taken_for_an_outage_and_a_wrong_address_is_named(monkeypatch):
    with pytest.raises(memoryreview.Unauthenticated):
        answering(httpx2.Response(401, json={"detail": "Unknown."}), fail_open=True)[0].recall("refunds")
    with pytest.raises(memoryreview.Unavailable, match="is not memoryreview"):
        answering(httpx2.Response(200, text="<html>"))[0].recall("refunds")
    with pytest.raises(memoryreview.Error, match="MEMORYREVIEW_TOKEN"):
        Client()


@dataclass
class Reading:
    raw: bytes
    rate: float


def test_with_fail_open_an_odd_or_huge_episode_is_still_recorded(live_server, transactional_db, world):
    loop = []
    loop.append(loop)
    odd = {
        "reading": Reading(b"\xff\xfe", math.nan),
        "loop": loop,
        (1, 2): {Decimal("1.5")},
        "nul": "\0\ud800",
    }
    huge = "start" + "x" * 11_000_000 + "end"
    with Client(live_server.url, world.agent.token, fail_open=True).episode("refunds", "Odd") as run:
        run.messages = [
            ("human", "Hi"),
            {"role": "tool", "content": odd},
            {"role": "tool", "content": huge},
            7,
        ]
        run.score, run.metadata = math.nan, {"lock": threading.Lock()}
    said, odd, huge, number = world.viewer.get(f"/episodes/{run.id}")["messages"]
    assert (said["role"], number) == ("user", {"role": "unknown", "content": "7"})
    assert odd["content"] == {
        "reading": {"raw": "[2 bytes]", "rate": "NaN"},
        "loop": ["[nested too deeply]"],
        "[1, 2]": ["1.5"],
        "nul": "\ufffd\ufffd",
    }
    assert re.fullmatch(r"startx+\n\[10000008 characters left out\]\nx+end", huge["content"])


def test_too_many_messages_lose_the_middle_ones(monkeypatch):
    monkeypatch.setattr("memoryreview.client.jsonable._MAX_EPISODE_BYTES", 300)
    fitted = fit_episode({"messages": [{"role": "user", "content": str(number)} for number in range(20)]})
    assert [each["content"] for each in fitted["messages"]] == [
        "0",
        "1",
        "[16 messages left out]",
        "18",
        "19",
    ]


def test_with_fail_open_a_refusal_never_leaves_an_episodes_block(caplog):
    client, _ = answering(*[httpx2.Response(401, json={"detail": "Unknown."})] * 2, fail_open=True)
    with client.episode("refunds", "Refund order 91") as run:
        pass
    assert (run.prompt, run.id) == ("", None) and "Unknown. The episode was not recorded." in caplog.text
