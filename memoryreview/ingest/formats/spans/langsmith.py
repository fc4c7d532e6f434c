"""LangSmith's runs: the SDK's batches, the API's pages, `list_runs` saved as JSON, and the CLI's exports."""

import json
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime
from typing import Any

from memoryreview.ingest.formats.spans.conventions import fill_span
from memoryreview.ingest.formats.spans.span import Span, span_time
from memoryreview.ingest.formats.spans.trace_files import Page, Parsed, ParsedSpan, episodes, read_files
from memoryreview.ingest.formats.values import (
    Json,
    as_list,
    as_object,
    as_time,
    decode_json,
    dig,
    drop_empty,
    first_of,
    pick,
    scalar_text,
    without,
)
from memoryreview.ingest.records import LeftOut, Record
from memoryreview.ingest.source import Format, ImportSource, Options
from memoryreview.lib.errors import Invalid, Refusal

_RUN_TYPES = ("llm", "chain", "tool", "retriever", "embedding", "prompt", "parser")
_LISTS = ("post", "patch", "runs", "items", "traces")
# For a document that is too large to be sampled.
_START = re.compile(r'\s*\{\s*"(?:post|patch|runs)"\s*:\s*\[\s*\{(?=.*"run_type")(?=.*"trace_id")', re.DOTALL)
# The SDK and LangGraph add these to the application's own metadata.
_INTERNAL_METADATA = ("ls_", "lc_", "langgraph_", "checkpoint_", "LANGSMITH_", "LANGCHAIN_", "memoryreview.")
_TRACEBACK = "Traceback (most recent call last):"
_FLATTENED = (
    "LangChain's collector kept a chat model's messages only as one text (export from LangSmith instead)"
)
_MAX_DEPTH = 100


def recognises(source: ImportSource) -> bool:
    runs = (run for record in source.sample for run in _runs(record))
    return any(map(_is_run, runs)) or bool(_START.match(source.head))


def read(source: ImportSource, options: Options) -> Iterator[Record]:
    return episodes(_parse_spans(source), source, options, exported_whole=True)


def _is_run(run: Json) -> bool:
    if not (scalar_text(run.get("id")) and run.keys() & {"trace_id", "start_time"}):
        return False
    return _run_type(run) in _RUN_TYPES or "dotted_order" in run or "is_update" in run


def _run_type(run: Json) -> str:
    """LangChain's own tracers have a second name for a model call."""
    name = scalar_text(run.get("run_type")).lower()
    return "llm" if name == "chat_model" else name


def _runs(record: Json) -> Iterator[Json]:
    """Yield each run in a record, and those nested in it."""
    if "run_type" not in record and (lists := [name for name in _LISTS if name in record]):
        for name in lists:
            mark = {"is_update": True} if name == "patch" else {}
            yield from (run for each in as_list(record[name]) for run in _runs(as_object(each) | mark))
        return
    children = record.get("child_runs")
    run = record | {"id": first_of(record, "id", "run_id"), "child_runs": None}
    yield run
    inherited = {"parent_run_id": run["id"], "trace_id": run.get("trace_id")}
    for child in as_list(children):
        yield from _runs(inherited | drop_empty(as_object(child)))


class _Runs:
    """Joins the records of each run. The SDK posts a run when it starts, and patches it when it ends."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        db.execute("CREATE TABLE runs (id PRIMARY KEY, parent, place, body)")

    def add(self, place: str, run: Json) -> None:
        run_id, run = scalar_text(run["id"]), drop_empty(run)
        if known := self._db.execute("SELECT body FROM runs WHERE id = ?", (run_id,)).fetchone():
            first, last = sorted((json.loads(known[0]), run), key=lambda each: "end_time" in each)
            run = first | last | {"is_update": first.get("is_update") and last.get("is_update")}
            run["extra"] = _extra(first) | _extra(last) | {"metadata": _metadata(first) | _metadata(last)}
        row = (run_id, _parent_id(run), place, json.dumps(run))
        self._db.execute("INSERT OR REPLACE INTO runs VALUES (?, ?, ?, ?)", row)

    def __iter__(self) -> Iterator[tuple[str, Json]]:
        for run_id, place, body in self._db.execute("SELECT id, place, body FROM runs ORDER BY rowid"):
            run = json.loads(body)
            yield place, run | {"trace_id": scalar_text(run.get("trace_id")) or self._root_of(run_id)}

    def _root_of(self, run_id: str) -> str:
        """A trace has the id of its root. Older runs name only their parent."""
        for _ in range(_MAX_DEPTH):
            row = self._db.execute("SELECT parent FROM runs WHERE id = ?", (run_id,)).fetchone()
            if not (row and row[0]):
                break
            run_id = row[0]
        return run_id


def _parse_spans(source: ImportSource) -> Iterator[Parsed]:
    with closing(sqlite3.connect("")) as db:
        runs = _Runs(db)
        for place, value in read_files(source):
            if isinstance(value, Refusal):
                yield Record(place, value)
            else:
                yield from _collect(place, as_object(value), runs)
        for place, run in runs:
            if run.get("is_update") and "inputs" not in run:
                yield Record(place, LeftOut("updates to runs whose start is not in these files"))
                continue
            try:
                yield _span(place, run)
            except Refusal as refusal:
                yield Record(place, refusal)


def _collect(place: str, record: Json, runs: _Runs) -> Iterator[Page | Record]:
    if "cursors" in record or "next_cursor" in record:
        yield Page(is_last=not (dig(record, "cursors", "next") or record.get("next_cursor")))
    for run in _runs(record):
        if _is_run(run):
            runs.add(place, run)
        elif {"run_id", "key"} <= run.keys():
            yield Record(place, LeftOut("feedback records, as scores are read from a run's feedback_stats"))
        else:
            yield Record(place, Invalid("This is not a LangSmith run, with an id, run_type and start_time."))


def _span(place: str, run: Json) -> ParsedSpan:
    span = Span(
        run["trace_id"],
        scalar_text(run["id"]),
        parent_id=_parent_id(run),
        name=scalar_text(run.get("name")),
        start=_time(run.get("start_time")),
        end=_time(run.get("end_time")),
        error=_error(run),
    )
    metadata, request = _metadata(run), as_object(_extra(run).get("invocation_params"))
    span.details = drop_empty({"scores": _scores(run)} | ({} if span.parent_id else _details(run, metadata)))
    if not (span.parent_id or span.end or span.error or "outputs" in run):
        span.incomplete = "the run had not ended when it was exported"
    if span.parent_id and _is_flattened(run):
        run, span.incomplete = without(run, "inputs"), _FLATTENED
    attributes = {
        "langsmith.span.kind": _run_type(run),
        "input.value": run.get("inputs"),
        "output.value": run.get("outputs"),
        "gen_ai.request.model": metadata.get("ls_model_name") or first_of(request, "model", "model_name"),
        "gen_ai.tool.definitions": first_of(request, "tools", "functions"),
        "gen_ai.tool.call.id": _extra(run).get("tool_call_id"),
        "gen_ai.conversation.id": run.get("thread_id"),
        "metadata": metadata,
    }
    # A run's `session_name` and `session_id` are those of its project, not of a conversation.
    project = run.get("session_name")
    fill_span(span, drop_empty(attributes), {} if project == "default" else {"service.name": project})
    return ParsedSpan(span, place, (run | {"metadata": metadata}, metadata))


def _is_flattened(run: Json) -> bool:
    """Return whether a chat model's prompt is its whole history, with a speaker's name before each turn."""
    replies = (each for group in as_list(dig(run, "outputs", "generations")) for each in as_list(group))
    return "prompts" in as_object(run.get("inputs")) and any(dig(each, "message") for each in replies)


def _parent_id(run: Json) -> str:
    ancestors = as_list(run.get("parent_run_ids"))
    return scalar_text(run.get("parent_run_id") or (ancestors[-1] if ancestors else None))


def _extra(run: Json) -> Json:
    return as_object(decode_json(run.get("extra")))


def _metadata(run: Json) -> Json:
    return as_object(first_of(run, "metadata", "custom_metadata")) | as_object(_extra(run).get("metadata"))


def _time(value: Any) -> datetime | None:
    """The JavaScript SDK writes times as milliseconds since 1970."""
    return as_time(value) if isinstance(value, int | float) else span_time(value)


def _error(run: Json) -> str:
    """Return the exception without its traceback, which the SDK appends."""
    before, _, traceback = scalar_text(run.get("error")).partition(_TRACEBACK)
    failed = scalar_text(run.get("status")).lower() == "error"
    return before.strip() or traceback.rpartition("\n")[2].strip() or ("error" if failed else "")


def _scores(run: Json) -> list[Json]:
    """A score may measure anything, such as toxicity, so it never sets the outcome."""
    return [
        drop_empty({"name": name, "value": dig(stats, "avg")})
        | pick(as_object(stats), "n", "values", "comments")
        for name, stats in as_object(decode_json(run.get("feedback_stats"))).items()
    ]


def _details(run: Json, metadata: Json) -> Json:
    own = {key: value for key, value in metadata.items() if not key.startswith(_INTERNAL_METADATA)}
    return pick(run, "tags", "reference_example_id") | {"metadata": own}


FORMAT = Format("langsmith", "LangSmith runs", recognises, read, joins_files=True)
