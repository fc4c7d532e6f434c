"""Shared by the conversation formats: reads their JSON, and turns each conversation into an episode."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from memoryreview.client.text import map_strings
from memoryreview.ingest.formats.conversations.messages import task_in
from memoryreview.ingest.formats.values import Json, as_time, drop_empty
from memoryreview.ingest.records import LeftOut, Record
from memoryreview.ingest.source import Format, ImportSource, Options
from memoryreview.ingest.text_files import numbered_lines, parse_or_refusal
from memoryreview.lib import limits
from memoryreview.lib.errors import Invalid, Refusal, TooLarge
from memoryreview.lib.text.conversation import Message

# Far above the episode limit, because inline images and repeated prompts are removed after parsing.
_MAX_LINE_LENGTH = 200 * limits.MB

_OVER = f"in episodes over {limits.EPISODE_BYTES // limits.MB} MB"
INLINE_DATA = f"inline images and other encoded data, {_OVER}"
MIDDLES = f"the middles of long texts, {_OVER}"

_ENCODED = re.compile(r"(?:data:[^,]{0,200};base64,)?[A-Za-z0-9+/_=\n-]{1000,}")
_TEXT_LIMITS = (1_000_000, 250_000, 60_000, 15_000, 4000, 1000)


def _truncate_to_fit(fields: Json, make: Callable[[Json], Record]) -> Iterator[Record]:
    """Yield the episode, shortened if it is too large, and counts of what was removed.

    If it cannot be made to fit, yield the refusal.
    """
    for attempt, losses in _ever_shorter(fields):
        record = make(attempt)
        if not isinstance(record.body, TooLarge):
            yield record
            yield from (Record(record.place, LeftOut(what, count)) for what, count in losses.items())
            return
    yield record


def _ever_shorter(fields: Json) -> Iterator[tuple[Json, Counter[str]]]:
    losses: Counter[str] = Counter()
    yield fields, losses
    fields = map_strings(fields, partial(_without_data, losses))
    yield fields, losses
    for max_length in _TEXT_LIMITS:
        more = losses.copy()
        yield map_strings(fields, partial(_shortened, more, max_length)), more


def _without_data(losses: Counter[str], text: str) -> str:
    if not _ENCODED.fullmatch(text):
        return text
    losses[INLINE_DATA] += 1
    return f"[{len(text):,} characters of encoded data left out on import]"


def _shortened(losses: Counter[str], max_length: int, text: str) -> str:
    if len(text) <= max_length:
        return text
    losses[MIDDLES] += 1
    half = max_length // 2
    return f"{text[:half]}\n[{len(text) - max_length:,} characters left out on import]\n{text[-half:]}"


@dataclass
class EpisodeDraft:
    place: str
    # The original record, in which --family-from is looked up.
    raw: Json
    messages: list[Message]
    metadata: Json = field(default_factory=dict)
    # The other system's id, if it is unique across files.
    id: str = ""
    # The time as written in the file.
    time: Any = None
    # Any other fields of an episode.
    fields: Json = field(default_factory=dict)


# A Record here holds a refusal and its location.
LogItem = EpisodeDraft | LeftOut | Record


def each_object(
    values: Iterable[tuple[str, Any]], read: Callable[[str, Json], Iterable[LogItem]]
) -> Iterator[LogItem]:
    """Call `read` on each object. Continue after a bad one, so that one run reports every error."""
    for place, value in values:
        try:
            if not isinstance(value, dict):
                raise value if isinstance(value, Refusal) else Invalid("Each record must be a JSON object.")
            yield from read(place, value)
        except Refusal as refusal:
            yield Record(place, refusal)


def conversation_format(
    name: str,
    title: str,
    recognises: Callable[[ImportSource], bool],
    find: Callable[[ImportSource], Iterable[LogItem]],
) -> Format:
    def read(source: ImportSource, options: Options) -> Iterator[Record]:
        for found in find(source):
            if isinstance(found, EpisodeDraft):
                try:
                    yield from episode_records(found, name, options)
                except Refusal as refusal:
                    yield Record(found.place, refusal)
            elif isinstance(found, Record):
                yield found
            elif found.count:
                yield Record(source.name, found)

    return Format(name, title, recognises, read)


def episode_records(draft: EpisodeDraft, name: str, options: Options) -> Iterator[Record]:
    """Yield the draft's episode or refusal, and counts of what was left out of it."""
    if not draft.messages and not draft.fields.get("task"):
        yield Record(draft.place, LeftOut("conversations that hold no message"))
        return
    key, time = f"{name}:{draft.id}", as_time(draft.time, options.date_order)
    if draft.time and not time:
        yield Record(draft.place, LeftOut("times that could not be read"))
    fields = {
        "key": key if draft.id and len(key) <= limits.NAME_CHARACTERS else None,
        "task": task_in(draft.messages),
        "messages": draft.messages,
        "occurred_at": time,
        "metadata": drop_empty({"format": name} | draft.metadata),
    }
    yield from _truncate_to_fit(
        fields | drop_empty(draft.fields), lambda fields: options.episode(draft.place, draft.raw, **fields)
    )


def read_top_level(source: ImportSource) -> Iterator[tuple[str, Any]]:
    """Yield each top-level value with its location, keeping arrays whole. JSON Lines are streamed."""
    first = next(_read_lines(source.without_progress()), None)
    if first and isinstance(first[1], Refusal):
        return source.documents()
    return _read_lines(source)


def read_records(source: ImportSource) -> Iterator[tuple[str, Any]]:
    """Like `read_top_level`, but stream the items of an array one by one."""
    return source.objects() if source.head.lstrip().startswith("[") else read_top_level(source)


def _read_lines(source: ImportSource) -> Iterator[tuple[str, Any]]:
    with source.text() as text:
        for number, line in numbered_lines(text):
            if line.strip():
                yield f"{source.name}, line {number}", parse_or_refusal(line, number, _MAX_LINE_LENGTH)


def head_has_keys(source: ImportSource, *keys: str) -> bool:
    """Return whether these keys occur early in a JSON file that is too large or too broken to sample."""
    unsampled = source.looks_like_json and not source.sample
    return unsampled and all(re.search(rf'"{key}"\s*:', source.head) for key in keys)
