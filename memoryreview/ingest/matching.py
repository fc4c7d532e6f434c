"""Pairs the entries of a store's new copy with those of its last."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

from memoryreview.ingest.records import StoreEntry
from memoryreview.lib.text.cleaning import digest
from memoryreview.lib.text.terms import terms
from memoryreview.models import ImportedEntry

# Of their words, what two entries with no id must share to be taken for one that was edited.
_ALIKE = 0.5
_MOST_COMPARISONS = 1_000_000


@dataclass(frozen=True)
class Pair:
    row: ImportedEntry | None
    entry: StoreEntry | None

    @property
    def unchanged(self) -> bool:
        return bool(
            self.row and self.entry and not self.row.gone and self.row.digest == entry_digest(self.entry)
        )


def entry_digest(entry: StoreEntry) -> str:
    """Its place, its id and its counters are no change to what it says."""
    said = entry.model_dump(
        mode="json", include={"text", "applies_when", "not_when", "invalid_if", "kind", "subject"}
    )
    return digest(said)


def pair_up(rows: list[ImportedEntry], entries: Sequence[StoreEntry]) -> list[Pair]:
    """By equal content, then by the store's own id, then by likeness. The lost ones come last."""
    unique = list({entry_digest(entry): entry for entry in reversed(entries)}.values())[::-1]
    matched: dict[int, ImportedEntry] = {}
    _match(matched, rows, unique, lambda row: row.digest, entry_digest)
    _match(
        matched,
        rows,
        unique,
        lambda row: row.key and (row.key, row.proposal.subject),
        lambda each: each.key and (each.key, each.subject),
    )
    _match_alike(matched, rows, unique)
    # A copy that holds other subjects says nothing about this one's memories.
    covered = {entry.subject for entry in unique} or {None}
    lost = [row for row in _free(matched, rows) if not row.gone and row.proposal.subject in covered]
    return [
        *(Pair(matched.get(n), entry) for n, entry in enumerate(unique)),
        *(Pair(row, None) for row in lost),
    ]


def _free(matched: dict[int, ImportedEntry], rows: list[ImportedEntry]) -> list[ImportedEntry]:
    taken = set(matched.values())
    return [row for row in rows if row not in taken]


def _match(
    matched: dict[int, ImportedEntry],
    rows: list[ImportedEntry],
    entries: list[StoreEntry],
    of_row: Callable[[ImportedEntry], Hashable],
    of_entry: Callable[[StoreEntry], Hashable],
) -> None:
    by_mark = defaultdict(list)
    for row in _free(matched, rows):
        by_mark[of_row(row)].append(row)
    for position, entry in enumerate(entries):
        if position not in matched and (mark := of_entry(entry)) and by_mark[mark]:
            matched[position] = by_mark[mark].pop()


def _match_alike(
    matched: dict[int, ImportedEntry], rows: list[ImportedEntry], entries: list[StoreEntry]
) -> None:
    old = [(row, set(terms(row.proposal.current.text or ""))) for row in _free(matched, rows) if not row.key]
    new = [
        (n, each, set(terms(each.text)))
        for n, each in enumerate(entries)
        if n not in matched and not each.key
    ]
    if len(old) * len(new) > _MOST_COMPARISONS:
        return
    scored = [
        (len(words & before) / max(len(words | before), 1), position, row)
        for position, entry, words in new
        for row, before in old
        if row.proposal.subject == entry.subject
    ]
    taken = set()
    for likeness, position, row in sorted(scored, key=lambda each: -each[0]):
        if likeness >= _ALIKE and position not in matched and row not in taken:
            matched[position] = row
            taken.add(row)
