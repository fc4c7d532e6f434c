"""Validates the entries that a store's reader finds, and builds one `Store` for each family."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from memoryreview.ingest.records import LeftOut, Record, Store, StoreEntry
from memoryreview.ingest.source import Format, ImportSource, Options
from memoryreview.lib.errors import Refusal
from memoryreview.vocabulary import Kind

_PREFERENCE_WORDS = re.compile(
    r"\b(?:prefer\w*|(?:dis)?likes|loves|hates|enjoys|avoids|favou?rite)\b", re.IGNORECASE
)


class EntryDraft:
    """An entry that has not been validated yet. --family-from is looked up in `record`."""

    def __init__(self, place: str, text: Any, record: Mapping[str, Any] | None = None, **fields: Any) -> None:
        self.place, self.record = place, record or {}
        # Drop empty fields, because a null would clear what a reviewer has since filled in.
        self.fields = {"text": text} | {name: value for name, value in fields.items() if value}

    def entry(self, options: Options) -> StoreEntry:
        return StoreEntry.read({"place": self.place, "subject": options.subject} | self.fields)

    def family(self, options: Options) -> str:
        return options.family_of(self.record, self.record.get("metadata") or {})


@dataclass(frozen=True)
class MayBePartial:
    """Says that the store may have entries which this copy lacks."""

    # A clause, such as "it has no index".
    reason: str

    @property
    def note(self) -> str:
        return (
            f"A copy may be partial, so it retires nothing: {self.reason}. "
            "If it has every entry, import it with --whole."
        )


@dataclass(frozen=True)
class Synced(LeftOut):
    """Text that sync wrote. It is memory already, so the copy lacks entries that must not be retired."""


StoreItem = EntryDraft | LeftOut | MayBePartial
StoreItems = Iterator[StoreItem]


def store_format(
    name: str,
    title: str,
    recognises: Callable[[ImportSource], bool],
    find: Callable[[ImportSource], StoreItems],
) -> Format:
    return Format(
        name, title, recognises, lambda source, options: build_stores(name, source, options, find(source))
    )


def build_stores(
    name: str, source: ImportSource, options: Options, found: Iterable[StoreItem]
) -> Iterator[Record]:
    """Yield a store for each family, unless an entry is invalid or there are none.

    An incomplete store would propose retiring the entries that it lacks.
    """
    families: dict[str, list[StoreEntry]] = defaultdict(list)
    valid, synced, note = True, False, None
    for each in found:
        if isinstance(each, LeftOut):
            yield from [Record(source.name, each)] if each.count else []
            synced |= isinstance(each, Synced) and each.count > 0
            continue
        if isinstance(each, MayBePartial):
            note = None if options.whole else each.note
            continue
        try:
            families[each.family(options)].append(each.entry(options))
        except Refusal as refusal:
            valid = False
            yield Record(each.place, refusal)
    if synced and not families and options.family:
        # A file that is all memory already is no mistake.
        families[options.family] = []
    if valid and not families:
        yield Record(source.name, LeftOut("stores that hold no memory"))
    for family, entries in families.items() if valid else ():
        yield Record(
            source.name,
            Store(source.name, name, family, tuple(entries), whole=not (note or synced), note=note),
        )


def personal_kind(text: str) -> Kind:
    return Kind.PREFERENCE if _PREFERENCE_WORDS.search(text) else Kind.FACT


def condition_from(topics: Any) -> str | None:
    """Build a condition from a store's keywords or categories."""
    words = (
        [each.replace("_", " ") for each in topics if isinstance(each, str)]
        if isinstance(topics, list)
        else []
    )
    return f"The task involves {' or '.join(words)}." if words else None
