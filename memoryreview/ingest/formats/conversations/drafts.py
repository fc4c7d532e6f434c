"""What these readers have in common: each finds conversations, and this makes episodes of them."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from memoryreview.ingest.formats.conversations.messages import task_in
from memoryreview.ingest.formats.values import Json, as_time, drop_empty
from memoryreview.ingest.records import LeftOut, Record
from memoryreview.ingest.source import Format, Options, Source
from memoryreview.ingest.text_files import numbered_lines, parsed
from memoryreview.lib import limits
from memoryreview.lib.errors import Invalid, Refusal, TooLarge
from memoryreview.lib.text.conversation import Message

# Far above the episode limit, because inline images and repeated prompts are removed after parsing.
_LONGEST_LINE = 200 * limits.MB

_OVER = f"in episodes over {limits.EPISODE_BYTES // limits.MB} MB"
INLINE_DATA = f"inline images and other encoded data, {_OVER}"
MIDDLES = f"the middles of long texts, {_OVER}"

_ENCODED = re.compile(r"(?:data:[^,]{0,200};base64,)?[A-Za-z0-9+/_=\n-]{1000,}")
_LONGEST_TEXTS = (1_000_000, 250_000, 60_000, 15_000, 4000, 1000)


def fitted(fields: Json, make: Callable[[Json], Record]) -> Iterator[Record]:
    """The episode, and an account of what it lost. If nothing helps, the refusal."""
    for attempt, losses in _attempts(fields):
        record = make(attempt)
        if not isinstance(record.body, TooLarge):
            yield record
            yield from (Record(record.place, LeftOut(what, count)) for what, count in losses.items())
            return
    yield record


def _attempts(fields: Json) -> Iterator[tuple[Json, Counter[str]]]:
    losses: Counter[str] = Counter()
    yield fields, losses
    fields = _rewritten(fields, partial(_without_data, losses))
    yield fields, losses
    for longest in _LONGEST_TEXTS:
        more = losses.copy()
        yield _rewritten(fields, partial(_shortened, more, longest)), more


def _without_data(losses: Counter[str], text: str) -> str:
    if not _ENCODED.fullmatch(text):
        return text
    losses[INLINE_DATA] += 1
    return f"[{len(text):,} characters of encoded data left out on import]"


def _shortened(losses: Counter[str], longest: int, text: str) -> str:
    if len(text) <= longest:
        return text
    losses[MIDDLES] += 1
    half = longest // 2
    return f"{text[:half]}\n[{len(text) - longest:,} characters left out on import]\n{text[-half:]}"


def _rewritten(value: Any, rewrite: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _rewritten(item, rewrite) for key, item in value.items()}
    if isinstance(value, list):
        return [_rewritten(item, rewrite) for item in value]
    return rewrite(value) if isinstance(value, str) else value


@dataclass
class EpisodeDraft:
    place: str
    # The record as the file has it, for --family-from.
    raw: Json
    messages: list[Message]
    metadata: Json = field(default_factory=dict)
    # The source's own, if it has one that no other file would use.
    id: str = ""
    # As the file spells it.
    time: Any = None
    # Any other fields of an episode.
    fields: Json = field(default_factory=dict)


# A Record stands for a refusal, with its place.
Found = EpisodeDraft | LeftOut | Record


def each_object(
    values: Iterable[tuple[str, Any]], read: Callable[[str, Json], Iterable[Found]]
) -> Iterator[Found]:
    """Goes on after a bad record, so that one run names every fault."""
    for place, value in values:
        try:
            if not isinstance(value, dict):
                raise value if isinstance(value, Refusal) else Invalid("Each record must be a JSON object.")
            yield from read(place, value)
        except Refusal as refusal:
            yield Record(place, refusal)


def conversation_format(
    name: str, title: str, recognises: Callable[[Source], bool], find: Callable[[Source], Iterable[Found]]
) -> Format:
    def read(source: Source, options: Options) -> Iterator[Record]:
        for found in find(source):
            if isinstance(found, EpisodeDraft):
                try:
                    yield from _episode(found, name, options)
                except Refusal as refusal:
                    yield Record(found.place, refusal)
            elif isinstance(found, Record):
                yield found
            elif found.count:
                yield Record(source.name, found)

    return Format(name, title, recognises, read)


def _episode(draft: EpisodeDraft, name: str, options: Options) -> Iterator[Record]:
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
    yield from fitted(
        fields | drop_empty(draft.fields), lambda fields: options.episode(draft.place, draft.raw, **fields)
    )


def read_top_level(source: Source) -> Iterator[tuple[str, Any]]:
    """Each top-level value with its place, arrays left whole. JSON Lines are streamed."""
    first = next(_read_lines(source.unwatched()), None)
    if first and isinstance(first[1], Refusal):
        return source.documents()
    return _read_lines(source)


def read_records(source: Source) -> Iterator[tuple[str, Any]]:
    """As `top_level`, but the items of an array are streamed one by one."""
    return source.objects() if source.head.lstrip().startswith("[") else read_top_level(source)


def _read_lines(source: Source) -> Iterator[tuple[str, Any]]:
    with source.text() as text:
        for number, line in numbered_lines(text):
            if line.strip():
                yield f"{source.name}, line {number}", parsed(line, number, _LONGEST_LINE)


def head_has_keys(source: Source, *keys: str) -> bool:
    """Whether these keys occur early on. It recognises what is too large to sample, or is cut short."""
    unsampled = source.looks_like_json and not source.sample
    return unsampled and all(re.search(rf'"{key}"\s*:', source.head) for key in keys)
