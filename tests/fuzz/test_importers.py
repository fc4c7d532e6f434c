"""Damaged files in every format are imported or refused: no other exception, and no hang."""

import gzip
import json
import random
from contextlib import closing

import pytest

from memoryreview.ingest import import_records
from memoryreview.ingest.formats import FORMATS
from memoryreview.ingest.otlp import record_traces
from memoryreview.ingest.reader import FileReader
from memoryreview.ingest.source import Options
from memoryreview.ingest.staging import Stage
from memoryreview.models import Trace
from tests.fuzz import SEED, TIMES
from tests.fuzz.mutating import documents_in, mutated
from tests.ingest.conversations import samples as conversations
from tests.ingest.conversations.agent_samples import CLINE
from tests.ingest.conversations.test_every_format import mutations
from tests.ingest.spans import building
from tests.ingest.spans.test_files import ASK, DONE, GENERATION, LANGFUSE_TRACE
from tests.ingest.spans.test_langsmith import BATCH
from tests.ingest.stores import samples as stores
from tests.ingest.tables.reader import read
from tests.ingest.test_uploads import zipped
from tests.paths import DATA

ROUNDS = 25 * TIMES
REAL = DATA


def as_lines(*values):
    return "".join(json.dumps(value) + "\n" for value in values)


SPANS = building.request(
    building.span(1, {"user.id": "kim"}, status={"code": 1}),
    building.chat(2, [ASK], building.called("refund", {"order": 88}, "c1")),
    building.tool(3, "refund", {"order": 88}, "ok"),
    building.chat(4, [ASK, building.returned("ok", "c1")], DONE),
)
EPISODE = {
    "key": "a",
    "task": "Refund",
    "messages": conversations.WITH_A_CALL,
    "occurred_at": "2026-03-01T09:30:00Z",
}
NATIVE = as_lines(
    EPISODE | {"type": "episode", "score": 1, "later_feedback": [{"outcome": "failure"}]},
    {"type": "case", "task": "Refund order 9", "expected": "voucher", "tags": ["web"]},
    {
        "type": "proposal",
        "text": "Use a voucher.",
        "confidence": 0.5,
        "sources": [{"episode": "a", "quote": "88"}],
    },
)
TABLE = 'id,task,output,outcome,score,date\n1,Refund 88,"Done, as a voucher",success,0.5,31/01/2026 09:30\n'
CODEX = as_lines(
    {"type": "session_meta", "payload": {"id": "c-1", "timestamp": "2026-03-01T09:30:00Z", "cwd": "/shop"}},
    *(
        {"type": "response_item", "payload": item}
        for item in (
            {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Réparer"}]},
            {"type": "function_call", "name": "exec_command", "call_id": "a", "arguments": '{"cmd": "ls"}'},
            {"type": "function_call_output", "call_id": "a", "output": "Exit code: 0\nOutput:\na.py"},
        )
    ),
)
GEMINI_CALL = {
    "id": "a",
    "name": "ls",
    "args": {},
    "result": [{"functionResponse": {"response": {"output": "a.py"}}}],
}
GEMINI = as_lines(
    {"sessionId": "g-1", "projectHash": "ab", "startTime": "2026-03-01T09:30:00Z"},
    {"id": "1", "type": "user", "content": [{"text": "Réparer"}]},
    {
        "id": "2",
        "type": "gemini",
        "content": "",
        "thoughts": [{"description": "Look."}],
        "toolCalls": [GEMINI_CALL],
    },
)
CURSOR = as_lines(
    {"role": "user", "message": {"content": [{"type": "text", "text": "<user_query>Réparer</user_query>"}]}},
    {"role": "assistant", "message": {"content": [{"type": "tool_use", "name": "Shell", "input": {}}]}},
)
SAMPLES = {
    "codex.jsonl": ("codex", CODEX),
    "gemini.jsonl": ("gemini-cli", GEMINI),
    "cursor.jsonl": ("cursor", CURSOR),
    "cline.json": ("cline", as_lines(CLINE)),
    **{f"{name}.jsonl": (name, as_lines(*values)) for name, values in conversations.FILES.items()},
    **stores.FILES,
    "native.jsonl": ("native", NATIVE),
    "records.jsonl": ("records", as_lines(EPISODE)),
    "spans.json": ("otlp", as_lines(SPANS)),
    "langfuse.json": ("langfuse", as_lines(LANGFUSE_TRACE | {"observations": [GENERATION]})),
    "langsmith.json": ("langsmith", as_lines(BATCH)),
    "episodes.csv": ("csv", TABLE + "2,Refund 89,No,failure,0,01/02/2026 10:00\n"),
    "cases.csv": ("cases", "task;expected;tags;guard\nRefund 9;voucher;web;no\nRefund 10;cash;shop;yes\n"),
}


@pytest.fixture
def take_in(world, attempt, tmp_path, record_property):
    """Says whether the file came in. A failure leaves it in the test's folder."""
    results = []

    def run(name, content, format=None):
        (path := tmp_path / name).write_bytes(content)
        reader = FileReader(Options(family="refunds"), tmp_path, FORMATS.get(format))
        with attempt(), closing(Stage()) as stage:
            summary = import_records.check(reader.records(path), stage, actor=world.operator)
            if not summary.errors:
                import_records.commit(
                    stage, import_records.Summary(), actor=world.operator, advance=lambda count: None
                )
                assert len(results) % 5 or world.fault() is None
        results.append(not summary.errors)
        return results[-1]

    yield run
    record_property("statuses", {"imported": sum(results), "refused": results.count(False)})


def test_every_format_has_a_sample():
    assert {format for format, _ in SAMPLES.values()} == set(FORMATS)


@pytest.mark.parametrize("name", SAMPLES)
def test_a_damaged_file(take_in, name):
    (format, text), chance = SAMPLES[name], random.Random(f"{SEED} {name}")
    assert take_in(name, text.encode(), format)
    for _ in range(ROUNDS):
        take_in(
            name,
            mutated(text.encode(), chance),
            chance.choice([format, format, None, chance.choice([*FORMATS])]),
        )


@pytest.mark.parametrize("name", [name for name, (_, text) in SAMPLES.items() if documents_in(text.encode())])
def test_any_field_may_be_missing_or_of_another_type(tmp_path, name):
    format, text = SAMPLES[name]
    documents = documents_in(text.encode())
    for position, document in enumerate(documents):
        for changed in mutations(document):
            content = as_lines(*documents[:position], changed, *documents[position + 1 :])
            result = read(tmp_path / name, content, format)
            assert all(error.startswith(name) for error in result.errors)


@pytest.mark.parametrize("name", ["runs.zip", "runs.jsonl.gz"])
def test_a_damaged_archive(take_in, name):
    chance = random.Random(SEED)
    packed = (
        zipped({"a/runs.jsonl": NATIVE}) if name.endswith("zip") else gzip.compress(NATIVE.encode(), mtime=0)
    )
    assert take_in(name, packed)
    for _ in range(4 * ROUNDS):
        damaged = bytearray(packed)
        damaged[chance.randrange(len(packed))] = chance.choice([0, 255, chance.randrange(256)])
        take_in(name, chance.choice([bytes(damaged), mutated(packed, chance)]))


@pytest.mark.skipif(not REAL.is_dir(), reason="Other people's files are not in ../shared/data.")
def test_damaged_real_files(take_in):
    chance = random.Random(SEED)
    files = sorted(path for part in ("traces", "memories") for path in (REAL / part).rglob("*.*"))
    small = [path for path in files if path.is_file() and path.stat().st_size < 100_000]
    taken = [
        take_in(path.name, mutated(path.read_bytes(), chance)) for path in chance.choices(small, k=ROUNDS)
    ]
    assert any(taken)


def test_damaged_spans_sent_live(world, attempt, caplog):
    chance, statuses = random.Random(SEED), set()
    for _ in range(2 * ROUNDS):
        with attempt():
            body = mutated(json.dumps(SPANS).encode(), chance)
            statuses.add(world.agent.client.post("/v1/traces", body, "application/json").status_code)
            Trace.objects.update(due_at=world.project.created_at)
            record_traces.flush_due()
    assert {200, 400} <= statuses <= {200, 400, 415} and "failed" not in caplog.text
