"""Turns what a store's reader finds into one checked `Store` for each family."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from memoryreview.ingest.records import LeftOut, Record, Store, StoreEntry
from memoryreview.ingest.source import Format, Options, Source
from memoryreview.lib.errors import Refusal
from memoryreview.vocabulary import Kind

_TASTE = re.compile(r"\b(?:prefer\w*|(?:dis)?likes|loves|hates|enjoys|avoids|favou?rite)\b", re.IGNORECASE)


class EntryDraft:
    """An entry that is not checked yet. `record` is where --family-from looks."""

    def __init__(self, place: str, text: Any, record: Mapping[str, Any] | None = None, **fields: Any) -> None:
        self.place, self.record = place, record or {}
        # A null would clear what a reviewer has since filled in.
        self.fields = {"text": text} | {name: value for name, value in fields.items() if value}

    def entry(self, options: Options) -> StoreEntry:
        return StoreEntry.read({"place": self.place, "subject": options.subject} | self.fields)

    def family(self, options: Options) -> str:
        return options.family_of(self.record, self.record.get("metadata") or {})


Found = Iterator[EntryDraft | LeftOut]


def store_format(
    name: str, title: str, recognises: Callable[[Source], bool], find: Callable[[Source], Found]
) -> Format:
    return Format(
        name, title, recognises, lambda source, options: gather(name, source, options, find(source))
    )


def gather(
    name: str, source: Source, options: Options, found: Iterable[EntryDraft | LeftOut]
) -> Iterator[Record]:
    """A store with a fault is not yielded at all, nor is an empty one: both would retire what they lack."""
    families: dict[str, list[StoreEntry]] = defaultdict(list)
    sound = True
    for each in found:
        if isinstance(each, LeftOut):
            yield from [Record(source.name, each)] if each.count else []
            continue
        try:
            families[each.family(options)].append(each.entry(options))
        except Refusal as refusal:
            sound = False
            yield Record(each.place, refusal)
    if sound and not families:
        yield Record(source.name, LeftOut("stores that hold no memory"))
    for family, entries in families.items() if sound else ():
        yield Record(source.name, Store(source.name, name, family, tuple(entries)))


def personal_kind(text: str) -> Kind:
    return Kind.PREFERENCE if _TASTE.search(text) else Kind.FACT


def about(topics: Any) -> str | None:
    """A condition from a store's own keywords or categories."""
    words = (
        [each.replace("_", " ") for each in topics if isinstance(each, str)]
        if isinstance(topics, list)
        else []
    )
    return f"The task involves {' or '.join(words)}." if words else None
