"""What these readers have in common: each finds conversations, and this makes episodes of them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from memoryreview.ingest.formats.conversations.tasks import task_in
from memoryreview.ingest.formats.conversations.truncate import fitted
from memoryreview.ingest.formats.conversations.values import Json, as_time, filled
from memoryreview.ingest.records import LeftOut, Record
from memoryreview.ingest.source import Format, Options, Source
from memoryreview.lib import limits
from memoryreview.lib.errors import Invalid, Refusal
from memoryreview.lib.text.conversation import Message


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
        "metadata": filled({"format": name} | draft.metadata),
    }
    yield from fitted(
        fields | filled(draft.fields), lambda fields: options.episode(draft.place, draft.raw, **fields)
    )
