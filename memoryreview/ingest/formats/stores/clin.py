"""CLIN's numbered causal statements, alone or as the `summary` of a run's JSON."""

import re
from collections.abc import Iterator
from typing import Any

from memoryreview.ingest.formats.stores import plain_text
from memoryreview.ingest.formats.stores.build_store import EntryDraft, StoreItems, build_stores
from memoryreview.ingest.formats.stores.plain_text import outline
from memoryreview.ingest.formats.values import optional_objects_in
from memoryreview.ingest.records import LeftOut, Record
from memoryreview.ingest.source import Format, ImportSource, Options
from memoryreview.lib.errors import Invalid
from memoryreview.lib.text.conversation import as_text
from memoryreview.vocabulary import Kind

_STATEMENT = re.compile(r"\s*\d+(?:[.)](?!\d)|$)(?P<text>.*)")
_HEADING = re.compile(r"(#.*|.*:)")
# CLIN's own prompt spells it NECCESSARY, and models follow suit.
_CAUSAL = re.compile(
    r"\b(?P<modal>may|should|does|do|is)(?: not)?(?: be)? (?:necc?ess?ary|contribut\w+)\b"
    r"(?: (?:to|for) (?!the task\W*$)(?P<goal>.+))?",
    re.IGNORECASE,
)
_RUN_FIELDS = ("taskName", "taskIdx", "variationIdx", "episodeIdx", "model")


def recognises(source: ImportSource) -> bool:
    if source.looks_like_json:
        return any(map(_is_a_run, source.sample[:1]))
    lines = [line for line in plain_text.text_head(source).split("\n") if line.strip()]
    causal = sum(bool(_STATEMENT.fullmatch(line) and _CAUSAL.search(line)) for line in lines)
    return causal > 0 and 2 * causal >= len(lines)


def _is_a_run(record: dict[str, Any]) -> bool:
    summary, has_trace = record.get("summary"), isinstance(record.get("history"), list)
    return (
        has_trace and isinstance(summary, str) and ("memory-seen" in record or bool(_CAUSAL.search(summary)))
    )


def read(source: ImportSource, options: Options) -> Iterator[Record]:
    if not source.looks_like_json:
        yield from build_stores(
            FORMAT.name, source, options, _statements(plain_text.text_of(source), source.name, {})
        )
        return
    runs = list(plain_text.objects_of(source))
    if not all(isinstance(run.get("summary"), str) for _, run in runs):
        raise Invalid('Each of CLIN\'s runs has its statements in "summary", as text.')
    yield from (_episode(place, run, options) for place, run in runs if run.get("history"))
    yield from build_stores(FORMAT.name, source, options, _latest(runs))


def _latest(runs: list[tuple[str, dict[str, Any]]]) -> StoreItems:
    """Yield the statements of each task's last attempt, whose summary replaces the earlier ones."""
    latest = {as_text([run.get(name) for name in _RUN_FIELDS[:3]]): (place, run) for place, run in runs}
    yield LeftOut("summaries that a later attempt replaced", len(runs) - len(latest))
    for place, run in latest.values():
        yield from _statements(run["summary"].strip() + "\n", f"{place}, its summary", run)


def _statements(text: str, name: str, run: dict[str, Any]) -> StoreItems:
    listing = outline(text, _STATEMENT, _HEADING, example="1. X may be necessary to Y.")
    if listing.items and not listing.items[-1].text:
        raise plain_text.truncation_error("its last statement has no text")
    plain_text.require_last_sentence(text, [item.text for item in listing.items])
    yield LeftOut("lines outside the numbered statements", listing.stray_lines)
    for item in listing.items:
        causal = _CAUSAL.search(item.text)
        goal = causal and causal["goal"] and f"The goal is: {causal['goal']}"
        is_guess = causal and causal["modal"].lower() == "may"
        yield EntryDraft(
            f"{name}, line {item.line}",
            item.text,
            run,
            raw=item.raw,
            kind=Kind.HYPOTHESIS if is_guess else Kind.LESSON,
            applies_when=as_text(run.get("taskDescription")) or goal,
        )


def _episode(place: str, run: dict[str, Any], options: Options) -> Record:
    """Build an episode with a score but no outcome, because `isCompleted` is also true after a failure."""
    task, messages = as_text(run.get("taskDescription")), []
    for step in optional_objects_in(run, "history"):
        content = "\n\n".join(filter(None, (as_text(step.get(name)) for name in ("rationale", "action"))))
        messages += [
            {"role": "assistant", "content": content},
            {"role": "tool", "content": as_text(step.get("observation"))},
        ]
    return options.episode(
        place,
        run,
        task=task or as_text(run.get("taskName")),
        messages=messages,
        score=run.get("finalScore"),
        metadata={name: run[name] for name in _RUN_FIELDS if name in run},
    )


FORMAT = Format("clin", "CLIN's causal statements", recognises, read)
