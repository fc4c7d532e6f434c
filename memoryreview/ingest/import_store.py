"""Imports a memory store as proposals. For a later copy of the store, proposes only what changed."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Set
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any

from memoryreview.client.places import Place, in_order
from memoryreview.core.access import Actor
from memoryreview.core.audit.log import Log, write
from memoryreview.core.episodes.recorder import record_stand_in
from memoryreview.core.proposals.queries import get_proposal
from memoryreview.ingest.records import Store, StoreEntry
from memoryreview.lib.text.cleaning import digest
from memoryreview.lib.text.terms import terms
from memoryreview.models import ImportedEntry, ImportedStore, Memory, Proposal
from memoryreview.models.fields import new_id
from memoryreview.review.propose import follow_up, submit, take_back
from memoryreview.schemas.episodes import EpisodeIn
from memoryreview.schemas.proposals import ProposalIn
from memoryreview.vocabulary import SERVES_TEXT, Action, Op, Origin

# Two entries with no id count as one edited entry if they share this fraction of their words.
_MIN_WORD_OVERLAP = 0.5
_MAX_COMPARISONS = 1_000_000

_BATCH_SIZE = 10
# A file with another name is a later copy if this fraction of the smaller one's entries is in both.
_MIN_ENTRY_OVERLAP = 0.3


@dataclass(frozen=True)
class Pair:
    """An entry of the new copy with its row from the earlier import. Either may be missing."""

    row: ImportedEntry | None
    entry: StoreEntry | None

    @property
    def unchanged(self) -> bool:
        return bool(
            self.row and self.entry and not self.row.gone and self.row.digest == entry_digest(self.entry)
        )


def entry_digest(entry: StoreEntry) -> str:
    """Return a digest of what the entry says, ignoring its position, id and counters."""
    content = entry.model_dump(
        mode="json", include={"text", "applies_when", "not_when", "invalid_if", "kind", "subject"}
    )
    return digest(content)


def pair_up(rows: list[ImportedEntry], store: Store) -> list[Pair]:
    """Match entries to the rows of an earlier import: by content, then by id, then by similar words.

    Rows whose entry has disappeared from a whole copy come last.
    """
    unique = list({entry_digest(entry): entry for entry in reversed(store.entries)}.values())[::-1]
    matched: dict[int, ImportedEntry] = {}
    _match(matched, rows, unique, lambda row: row.digest, entry_digest)
    _match(
        matched,
        rows,
        unique,
        lambda row: row.key and (row.key, row.proposal.subject),
        lambda each: each.key and (each.key, each.subject),
    )
    _match_similar(matched, rows, unique, whole=store.whole)
    # A subject that this copy does not mention keeps its memories.
    covered = {entry.subject for entry in unique if store.whole}
    removed = [row for row in _unmatched(matched, rows) if not row.gone and row.proposal.subject in covered]
    return [
        *(Pair(matched.get(n), entry) for n, entry in enumerate(unique)),
        *(Pair(row, None) for row in removed),
    ]


def _unmatched(matched: dict[int, ImportedEntry], rows: list[ImportedEntry]) -> list[ImportedEntry]:
    taken = set(matched.values())
    return [row for row in rows if row not in taken]


def _match(
    matched: dict[int, ImportedEntry],
    rows: list[ImportedEntry],
    entries: list[StoreEntry],
    row_key: Callable[[ImportedEntry], Hashable],
    entry_key: Callable[[StoreEntry], Hashable],
) -> None:
    by_key = defaultdict(list)
    for row in _unmatched(matched, rows):
        by_key[row_key(row)].append(row)
    for position, entry in enumerate(entries):
        if position not in matched and (key := entry_key(entry)) and by_key[key]:
            matched[position] = by_key[key].pop()


def _match_similar(
    matched: dict[int, ImportedEntry], rows: list[ImportedEntry], entries: list[StoreEntry], *, whole: bool
) -> None:
    old = [
        (row, set(terms(row.proposal.current.text or ""))) for row in _unmatched(matched, rows) if not row.key
    ]
    new = [
        (n, each, set(terms(each.text)))
        for n, each in enumerate(entries)
        if n not in matched and not each.key
    ]
    if len(old) * len(new) > _MAX_COMPARISONS:
        return
    scored = [
        (len(words & before) / max(len(words | before), 1), position, row)
        for position, entry, words in new
        for row, before in old
        if row.proposal.subject == entry.subject
        # A similar entry on another topic may only be missing from a partial copy, and must not be replaced.
        and (whole or row.proposal.current.applies_when == entry.applies_when)
    ]
    taken = set()
    for similarity, position, row in sorted(scored, key=lambda each: -each[0]):
        if similarity >= _MIN_WORD_OVERLAP and position not in matched and row not in taken:
            matched[position] = row
            taken.add(row)


@dataclass(frozen=True)
class Difference:
    known: ImportedStore | None
    changed: list[Pair]
    unchanged: int

    @property
    def proposals(self) -> int:
        return sum(_op(pair) is not None for pair in self.changed)

    @property
    def withdrawals(self) -> int:
        return sum(_can_withdraw(pair.row) for pair in self.changed if pair.row)


def compare(store: Store, *, actor: Actor, taken: Set[str] = frozenset()) -> Difference:
    """Compare a store with its earlier copy, if any.

    `taken` holds the ids of stores that other files of this import have already matched.
    """
    stores = ImportedStore.objects.filter(
        family__project=actor.project, family__name=store.family, format=store.format
    )
    if not actor.can_review:
        # A new copy withdraws proposals of the earlier one, and an agent may withdraw only its own.
        stores = stores.exclude(
            pk__in=ImportedEntry.objects.exclude(proposal__actor=actor.name).values("store")
        )
    digests = {_copy_digest(store), _copy_digest(replace(store, whole=True))}
    if seen := next((each for each in stores if digests.intersection(each.copies)), None):
        return Difference(seen, [], len(store.entries))
    scored = [(_similarity(each, store), each) for each in stores.exclude(pk__in=taken)]
    for similarity, known in sorted(scored, key=lambda each: -each[0]):
        if similarity < _MIN_ENTRY_OVERLAP:
            break
        rows = known.entries.select_related(
            "proposal__current", "proposal__memory__current", "proposal__decision"
        )
        if _is_for_another_folder(store, list(rows)):
            continue
        pairs = _in_place(pair_up(list(rows), store))
        # Every project has a CLAUDE.md, so a name alone is not enough.
        if any(pair.row and pair.entry for pair in pairs):
            changed = [pair for pair in pairs if not pair.unchanged]
            return Difference(known, changed, len(pairs) - len(changed))
    return Difference(None, pair_up([], store), 0)


def _is_for_another_folder(store: Store, rows: list[ImportedEntry]) -> bool:
    """Tell payments/AGENTS.md from the AGENTS.md above it, however alike their rules are."""
    old = _folders(row.proposal.current.path for row in rows)
    new = _folders(entry.path for entry in store.entries)
    return bool(old and new and old.isdisjoint(new))


def _folders(paths: Iterable[str | None]) -> set[PurePath]:
    return {PurePath(place.file).parent for place in map(Place.parse, paths) if place}


def _in_place(pairs: list[Pair]) -> list[Pair]:
    """Give a Markdown file's entries positions that fit between those of its earlier copy."""
    places = {
        n: place for n, pair in enumerate(pairs) if pair.entry and (place := Place.parse(pair.entry.path))
    }
    rows = (pairs[n].row for n in places)
    earlier = [Place.parse(row.proposal.current.path) if row else None for row in rows]
    file = next((place.file for place in earlier if place), None)
    if file is None:
        return pairs
    positions = in_order([place.position if place else None for place in earlier])
    paths = {
        n: str(replace(place, file=file, position=position))
        for (n, place), position in zip(places.items(), positions, strict=True)
    }
    return [
        Pair(pair.row, pair.entry.model_copy(update={"path": paths[n]}))
        if pair.entry and n in paths
        else pair
        for n, pair in enumerate(pairs)
    ]


def _similarity(known: ImportedStore, store: Store) -> float:
    old, new = set(known.entries.values_list("digest", flat=True)), set(map(entry_digest, store.entries))
    return len(old & new) / max(min(len(old), len(new)), 1) + (known.name == PurePath(store.name).name)


def _copy_digest(store: Store) -> str:
    """A partial copy has another digest, so that it can still be imported again as a whole one."""
    entries = sorted(map(entry_digest, store.entries))
    return digest(entries if store.whole else ["partial", *entries])


def save_changes(
    store: Store, difference: Difference, *, actor: Actor, advance: Callable[[int], None]
) -> Iterator[tuple[str, int]]:
    """Save the changes in batches. After each, yield the store's id and the number of new proposals."""
    if not store.entries:
        return
    known = difference.known
    for start in range(0, max(len(difference.changed), 1), _BATCH_SIZE):
        batch = difference.changed[start : start + _BATCH_SIZE]
        with write(actor) as log:
            known = known or _create(log, store)
            created = [proposal for pair in batch if (proposal := _apply(log, known, store, pair))]
            if start + _BATCH_SIZE >= len(difference.changed) and _copy_digest(store) not in known.copies:
                copies = [*known.copies, _copy_digest(store)]
                ImportedStore.objects.filter(pk=known.pk).update(copies=copies, imported_at=log.now)
        follow_up(created)
        advance(len(batch))
        yield known.pk, len(created)


def _create(log: Log, store: Store) -> ImportedStore:
    family, pk = log.family(store.family), new_id("sto")
    log.event("store.imported", family.pk, family, store=pk, format=store.format)
    name = PurePath(store.name).name
    return ImportedStore.objects.create(
        pk=pk, family=family, format=store.format, name=name, imported_at=log.now
    )


def _served_memory(row: ImportedEntry | None) -> Memory | None:
    """Return the memory that this entry became, if it is still served."""
    # An absorbed proposal only added evidence to an existing memory, which the store must not change.
    if row is None or (row.proposal.decision and row.proposal.decision.action == Action.ABSORB):
        return None
    proposal = row.proposal
    candidates = [proposal.memory, *(version.memory for version in proposal.current.target_versions)]
    return next((each for each in candidates if each and each.current.status in SERVES_TEXT), None)


def _op(pair: Pair) -> Op | None:
    memory = _served_memory(pair.row)
    if pair.entry is None:
        return Op.RETIRE if memory else None
    if memory is None:
        return Op.ADD
    # The entry may have been restored, or edited back, to what is still served.
    same = all(getattr(memory.current, name) == value for name, value in pair.entry.wording().items())
    return None if same else Op.UPDATE


def _can_withdraw(row: ImportedEntry) -> bool:
    """Return whether the row's proposal is pending and no other store's entry shares it."""
    others = ImportedEntry.objects.filter(proposal=row.proposal_id, gone=False).exclude(pk=row.pk)
    return row.proposal.pending and not others.exists()


def _apply(log: Log, known: ImportedStore, store: Store, pair: Pair) -> Proposal | None:
    if pair.row:
        # It may have been decided since the comparison, which took no lock.
        pair.row.proposal = get_proposal(pair.row.proposal_id, actor=log.actor)
        if _can_withdraw(pair.row):
            take_back(log, pair.row.proposal)
    op, row = _op(pair), pair.row or ImportedEntry(store=known)
    filed = submit(log, _proposal(log, store, pair, op)) if op else None
    if filed:
        row.proposal = filed.proposal
    if pair.entry:
        row.key, row.digest = pair.entry.key, entry_digest(pair.entry)
    row.gone = pair.entry is None
    row.save()
    return filed.proposal if filed and filed.created else None


def _proposal(log: Log, store: Store, pair: Pair, op: Op) -> ProposalIn:
    entry, memory = pair.entry, _served_memory(pair.row)
    subject = entry.subject if entry else memory and memory.subject
    fields: dict[str, Any] = {"op": op, "family": store.family, "subject": subject}
    if memory:
        fields["targets"] = [{"memory": memory.pk, "version": memory.current.number}]
    if entry:
        fields |= entry.wording() | {"rationale": entry.rationale}
    else:
        fields["rationale"] = "A later copy of its store no longer has it."
    return ProposalIn.read(fields | {"sources": [_record_source(log, store, entry, fields["subject"])]})


def _record_source(log: Log, store: Store, entry: StoreEntry | None, subject: str | None) -> str:
    """Record the entry's part of the file as its source episode, and return the episode's id.

    Each entry gets its own, so erasing one leaves the evidence of the others.
    """
    content = (entry.raw or entry.text) if entry else "This copy lacks an entry that an earlier one had."
    # Keep only the file name, because the folders above it may be private.
    place = (entry.place if entry else store.name).removeprefix(f"{PurePath(store.name).parent}/")
    body: dict[str, Any] = {
        "family": store.family,
        "subject": subject,
        "task": place,
        "metadata": {"format": store.format},
    }
    body |= {"origin": Origin.FILE, "messages": [{"role": "file", "content": content}]}
    return record_stand_in(log, EpisodeIn.read(body))
