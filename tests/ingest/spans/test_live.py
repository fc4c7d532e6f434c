import gzip
import json
import re
import zlib
from datetime import timedelta
from string import Template

import pytest
from django.db import OperationalError
from django.urls import reverse
from django.utils import timezone
from django_q.conf import Conf
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)

from memoryreview import tasks
from memoryreview.core.accounts.tokens import revoke_token
from memoryreview.ingest.otlp import protocol, record_traces, staged_spans
from memoryreview.ingest.otlp.record_traces import TracePart
from memoryreview.ingest.otlp.staged_spans import erase_staged, find_staged, unrecorded_traces
from memoryreview.lib import limits
from memoryreview.models import Episode, StagedSpan, Trace
from tests.ingest.spans.building import TRACE, called, chat, lines, request, said, span, tool
from tests.ingest.spans.test_partial_traces import FLATTENED, SETTING, cut_call
from tests.paths import DOCS
from tests.world import Caller, World

ASK, DONE = said("user", "Refund order 88."), said("assistant", "Done.")
CALL = chat(2, [ASK], DONE)
LATER = chat(3, [ASK, DONE, said("user", "And 89?")], said("assistant", "That too."))
ROOT = span(1, {"memoryreview.family": "refunds", "memoryreview.subject": "kim"})
OTHER = "cd" * 16


class Killed(BaseException):
    pass


def post(caller, body, content_type=protocol.JSON, **headers):
    data = body if isinstance(body, bytes) else json.dumps(body)
    return caller.client.generic("POST", "/v1/traces", data, content_type, headers=headers)


def send(caller, *spans, resource=None):
    response = post(caller, request(*spans, resource=resource))
    assert response.status_code == 200, response.content
    return response.json()


def episodes():
    return list(Episode.objects.order_by("seq"))


def problems(world):
    return [trace.problem for trace in unrecorded_traces(actor=world.viewer.actor)]


@pytest.fixture
def wait(monkeypatch):
    """Moves the clock on, and has the worker look."""
    real, passed = timezone.now, []
    monkeypatch.setattr(timezone, "now", lambda: real() + timedelta(seconds=sum(passed)))
    monkeypatch.setattr(Conf, "SYNC", True)

    def wait(seconds=10):
        passed.append(seconds)
        record_traces.flush_due()

    return wait


@pytest.mark.parametrize("compression", ["none", "gzip"])
def test_the_recipe_in_the_docs_with_the_real_exporter(
    transactional_db, live_server, monkeypatch, wait, compression
):
    world, page = World(), (DOCS / "how-to/opentelemetry.md").read_text()
    given = {"MEMORYREVIEW_URL": live_server.url, "MEMORYREVIEW_TOKEN": world.agent.token}
    for name, value in re.findall(r"^export (\w+)=(.*)", page, re.MULTILINE):
        monkeypatch.setenv(name, Template(value.strip('"')).substitute(given))
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TRACES_COMPRESSION", compression)
    monkeypatch.setenv("no_proxy", "*")
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    Trace.objects.update(due_at=timezone.now())
    tasks.tick("test")
    (episode,) = episodes()
    assert (episode.family.name, episode.subject, episode.outcome) == ("refunds", "cust-4", "success")
    assert lines(episode.messages) == ["user: Refund web order 88.", "assistant: I have sent you a voucher."]
    assert (episode.actor, StagedSpan.objects.count(), world.fault()) == (world.agent.actor.name, 0, None)


@pytest.mark.parametrize(("first", "quiet"), [(ROOT, 5), (span(4, flags=0x300), 60), (span(4), 300)])
def test_a_trace_waits_until_it_is_quiet_and_longer_without_its_root(world, wait, first, quiet):
    assert send(world.agent, first) == {}
    wait(quiet - 2)
    send(world.agent, CALL)
    wait(quiet - 2)
    assert episodes() == []
    send(world.agent, CALL)
    wait(2)
    assert [episode.key for episode in episodes()] == [TRACE]


def test_a_trace_that_is_never_quiet_is_recorded_after_an_hour(world, wait):
    for number in range(2, 17):
        assert episodes() == []
        send(world.agent, chat(number, [ASK], DONE))
        wait(245)
    assert len(episodes()) == 1


def test_late_spans_continue_the_episode_and_repeats_make_nothing(world, wait):
    world.memory()
    receipt = {"memoryreview.receipt": world.recall()["receipt"]}
    for spans in ([ROOT, CALL, CALL], [CALL], [LATER, ROOT], [LATER], [span(9)]):
        send(world.agent, *spans, resource=receipt)
        wait()
    _, first, second = episodes()
    assert lines(second.messages) == ["user: And 89?", "assistant: That too."]
    assert (second.metadata["continues"], second.family.name, second.subject) == (first.pk, "refunds", "kim")
    assert (first.served.versions.count(), second.served, StagedSpan.objects.count()) == (1, None, 0)


def test_a_late_result_comes_with_its_call(world, wait):
    send(world.agent, ROOT, chat(2, [ASK], called("order", {"id": 88})))
    wait()
    send(world.agent, tool(3, "order", {"id": 88}, "paid"))
    wait()
    assert lines(episodes()[1].messages) == ['order({"id": 88})', "order -> paid"]


def test_a_late_outcome_is_feedback_and_a_late_subject_a_continuation(world, wait):
    send(world.agent, CALL)
    wait(300)
    send(world.agent, span(1, {"memoryreview.outcome": "failure"}))
    wait()
    assert [(episode.outcome, episode.latest_outcome) for episode in episodes()] == [("unknown", "failure")]
    send(world.agent, span(5, {"user.id": "kim"}))
    wait()
    assert [episode.subject for episode in episodes()] == [None, "kim"]


def test_a_root_that_comes_long_before_the_conversation_still_names_it(world, wait):
    send(world.agent, ROOT, span(7))
    wait()
    assert (episodes(), problems(world), StagedSpan.objects.count()) == ([], [], 1)
    send(world.agent, CALL)
    wait()
    assert [(episode.family.name, episode.subject) for episode in episodes()] == [("refunds", "kim")]


def test_the_family_where_no_span_names_one(world, wait):
    limited = world.caller("agent", families=["refunds"])
    for caller, service in (
        (limited, "shop"),
        (world.agent, "shop"),
        (world.caller("agent", name="bot"), "unknown_service"),
    ):
        send(caller, span(1), CALL, resource={"service.name": service})
        wait()
    assert [episode.family.name for episode in episodes()] == ["refunds", "shop", "bot"]


def test_a_trace_for_another_family_is_rejected_whole_and_the_others_are_kept(world, wait):
    limited = world.caller("agent", families=["billing"])
    send(limited, CALL)
    answer = send(
        limited, ROOT, span(1, trace=OTHER), chat(2, [ASK], DONE, trace=OTHER), span(2, traceId="zz")
    )
    assert answer["partialSuccess"]["rejectedSpans"] == "2"
    assert "not for the family 'refunds'" in send(limited, LATER)["partialSuccess"]["errorMessage"]
    wait(400)
    assert [(episode.key, episode.family.name) for episode in episodes()] == [(OTHER, "billing")]
    assert problems(world) == ["family: This token is not for the family 'refunds'."]
    assert problems(World("other")) == []


@pytest.mark.parametrize(
    ("spans", "why"),
    [
        ([span(1), CALL], "not for the family 'shop'"),
        ([ROOT, span(2, {"gen_ai.operation.name": "chat"})], "without their messages"),
        ([ROOT, CALL, span(3, {"memoryreview.subject": "lee"})], "different subjects"),
        ([ROOT, CALL, span(3, {"session.id": "s" * 201})], "longer than 200"),
    ],
)
def test_a_trace_that_cannot_be_recorded_is_listed_and_not_tried_again(world, wait, spans, why):
    send(world.caller("agent", families=["refunds", "billing"]), *spans, resource={"service.name": "shop"})
    wait()
    assert episodes() == [] and why in problems(world)[0]
    assert Trace.objects.get().due_at is None
    assert not StagedSpan.objects.filter(body__contains="Refund order").exists()


def test_a_revoked_token_records_nothing(world, wait):
    send(world.agent, ROOT, CALL)
    revoke_token(world.agent.actor.token_id, actor=world.operator)
    wait()
    assert episodes() == [] and "revoked" in problems(world)[0]


def after(monkeypatch, owner, name, action):
    """Has the action follow the next call of that method."""
    real = getattr(owner, name)

    def once(*arguments):
        monkeypatch.setattr(owner, name, real)
        real(*arguments)
        action()

    monkeypatch.setattr(owner, name, once)


def test_a_kill_while_recording_loses_nothing_and_records_once(world, wait, monkeypatch):
    def kill():
        raise Killed

    send(world.agent, ROOT, CALL)
    after(monkeypatch, TracePart, "save", kill)
    with pytest.raises(Killed):
        wait()
    assert (episodes(), StagedSpan.objects.count()) == ([], 2)
    wait(30)
    assert (len(episodes()), StagedSpan.objects.count()) == (1, 0)


def test_a_trace_that_always_fails_is_given_up(world, wait, monkeypatch):
    monkeypatch.setattr(TracePart, "save", lambda self: 1 / 0)
    send(world.agent, ROOT, CALL)
    for _ in range(record_traces.MAX_ATTEMPTS + 1):
        assert problems(world) == []
        wait(30)
    assert "failed several times" in problems(world)[0] and not StagedSpan.objects.exists()


def test_a_span_that_arrives_during_a_flush_is_kept_and_a_second_worker_adds_nothing(
    world, wait, monkeypatch
):
    send(world.agent, ROOT, CALL)
    after(monkeypatch, TracePart, "__init__", lambda: send(world.agent, LATER))
    wait()
    assert (len(episodes()), StagedSpan.objects.count()) == (1, 1)
    after(monkeypatch, TracePart, "__init__", lambda: wait(30))
    wait()
    assert [len(episode.messages) for episode in episodes()] == [2, 2]


def test_erasure_overtakes_a_flush_and_turns_back_the_rest_of_the_trace(world, wait, monkeypatch):
    send(world.agent, ROOT, CALL)
    assert (
        find_staged(world.project, "lee", set()) == find_staged(World("other").project, "kim", set()) == set()
    )
    after(monkeypatch, TracePart, "__init__", lambda: erase_staged(find_staged(world.project, "kim", set())))
    wait()
    assert send(world.agent, LATER)["partialSuccess"]["errorMessage"] == "This trace was erased."
    wait()
    assert (episodes(), StagedSpan.objects.count(), Trace.objects.get().trace_id) == ([], 0, None)
    assert find_staged(world.project, "kim", set()) == set()


def test_an_erased_episode_is_not_continued(world, wait):
    send(world.agent, ROOT, CALL)
    wait()
    send(world.agent, LATER)
    (episode,) = episodes()
    assert find_staged(world.project, None, {episode.pk}) == {Trace.objects.get().pk}
    world.admin.post("/erasures", {"episode": episode.pk})
    wait()
    assert (len(episodes()), StagedSpan.objects.count()) == (1, 0)


def test_old_traces_are_forgotten_but_not_those_that_wait(world, wait):
    send(world.agent, ROOT, CALL, span(1, {"user.id": "lee"}, trace=OTHER))
    wait(3700)
    record_traces.sweep()
    assert ([trace.trace_id for trace in Trace.objects.all()], StagedSpan.objects.count()) == ([TRACE], 0)
    wait(record_traces.RETENTION.total_seconds())
    send(world.agent, span(1, trace=OTHER))
    record_traces.sweep()
    assert ([trace.trace_id for trace in Trace.objects.all()], len(episodes())) == ([OTHER], 1)


def test_staging_is_bounded(world, wait, monkeypatch):
    monkeypatch.setattr(staged_spans, "MAX_BYTES_PER_TOKEN", 100)
    monkeypatch.setattr(staged_spans, "MAX_SPANS_PER_TRACE", 2)
    monkeypatch.setattr(protocol, "MAX_SPANS", 3)
    assert post(world.agent, request(*map(span, range(1, 5)))).status_code == 413
    assert send(world.agent, ROOT, CALL, LATER)["partialSuccess"]["rejectedSpans"] == "1"
    full = post(world.agent, request(span(1, trace=OTHER)))
    assert (full.status_code, full["Retry-After"]) == (429, "5")
    wait()
    assert send(world.agent, span(1, trace=OTHER)) == {}


def test_protobuf_is_answered_in_protobuf(world):
    message = ExportTraceServiceRequest()
    assert post(world.agent, gzip.compress(b""), protocol.PROTOBUF, content_encoding="gzip").content == b""
    spans = message.resource_spans.add().scope_spans.add().spans
    spans.add(trace_id=b"short", span_id=b"12345678")
    spans.add(trace_id=b"\xff" * 16, span_id=b"\xfb" * 8, name="nul\0")
    response = post(
        world.agent, zlib.compress(message.SerializeToString()), protocol.PROTOBUF, content_encoding="deflate"
    )
    assert ExportTraceServiceResponse.FromString(response.content).partial_success.rejected_spans == 1
    assert Trace.objects.get().trace_id == "ff" * 16
    response = post(world.agent, b"\xff\xff", protocol.PROTOBUF)
    assert (response.status_code, response["Content-Type"]) == (400, protocol.PROTOBUF)
    assert "not an ExportTraceServiceRequest" in Status.FromString(response.content).message


def test_refused_requests(world, monkeypatch):
    good = json.dumps(request(ROOT, CALL)).encode()
    refused = [
        (401, post(Caller(""), good)),
        (401, post(Caller("mr_wrong"), good)),
        (403, post(world.viewer, good)),
        (403, post(world.runner, good)),
        (405, world.agent.client.get("/v1/traces")),
        (415, post(world.agent, good, "text/plain")),
        (415, post(world.agent, good, content_encoding="br")),
        (400, post(world.agent, gzip.compress(good)[:-9], content_encoding="gzip")),
        (
            413,
            post(world.agent, gzip.compress(b" " * (limits.REQUEST_BYTES + 1), 1), content_encoding="gzip"),
        ),
        *(
            (400, post(world.agent, bad))
            for bad in (b"{", b"[]", b"\xff", b'{"resourceSpans": [{"scopeSpans": 1}]}')
        ),
    ]

    def unreachable(*arguments, **options):
        raise OperationalError

    monkeypatch.setattr(StagedSpan.objects, "bulk_create", unreachable)
    for status, response in [*refused, (503, post(world.agent, good))]:
        assert (response.status_code, bool(response.json()["message"])) == (status, True)
    assert not Trace.objects.exists()


def test_a_cut_span_is_marked_and_its_subject_can_be_erased(world, wait):
    send(world.agent, cut_call(FLATTENED[:121], metadata={"user_id": "kim"}))
    assert len(find_staged(world.agent.actor.project, "kim", set())) == 1
    wait()
    (read,) = episodes()
    assert (read.subject, read.task) == ("kim", "[The tracer dropped the request.]")
    assert SETTING in read.metadata["incomplete"]
    page = world.browser("viewer").get(reverse("episode", args=[world.project.name, read.pk]))
    assert "This episode is incomplete, because the tracer dropped" in page.text


def test_making_an_agent_is_no_episode_and_a_span_cut_to_nothing_says_why(world, wait):
    made = span(1, {"gen_ai.operation.name": "create_agent", "gen_ai.system_instructions": "Be brief."})
    send(world.agent, made, span(1, {"gen_ai.operation.name": "chat"}, trace=OTHER, droppedAttributesCount=9))
    wait()
    (problem,) = problems(world)
    assert episodes() == [] and SETTING in problem
