"""Brings a memory store in as proposals, and a later copy of it as only what changed."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence, Set
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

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

# Of their words, what two entries with no id must share to be taken for one that was edited.
_ALIKE = 0.5
_MOST_COMPARISONS = 1_000_000

_AT_A_TIME = 20
# A file of another name is a later copy if it shares this much of the smaller one.
_OVERLAP = 0.3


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
        return sum(_waits_alone(pair.row) for pair in self.changed if pair.row)


def compare(store: Store, *, actor: Actor, taken: Set[str] = frozenset()) -> Difference:
    """`taken` names the stores that other files of this import are copies of."""
    stores = ImportedStore.objects.filter(
        family__project=actor.project, family__name=store.family, format=store.format
    )
    if seen := next((each for each in stores if _copy_digest(store) in each.copies), None):
        return Difference(seen, [], len(store.entries))
    scored = [(_likeness(each, store), each) for each in stores.exclude(pk__in=taken)]
    for likeness, known in sorted(scored, key=lambda each: -each[0]):
        if likeness < _OVERLAP:
            break
        rows = known.entries.select_related(
            "proposal__current", "proposal__memory__current", "proposal__decision"
        )
        pairs = pair_up(list(rows), store.entries)
        # Every project has a CLAUDE.md, so a name alone is not enough.
        if not store.entries or any(pair.row and pair.entry for pair in pairs):
            changed = [pair for pair in pairs if not pair.unchanged]
            return Difference(known, changed, len(pairs) - len(changed))
    return Difference(None, pair_up([], store.entries), 0)


def _likeness(known: ImportedStore, store: Store) -> float:
    old, new = set(known.entries.values_list("digest", flat=True)), set(map(entry_digest, store.entries))
    return len(old & new) / max(min(len(old), len(new)), 1) + (known.name == PurePath(store.name).name)


def _copy_digest(store: Store) -> str:
    return digest(sorted(map(entry_digest, store.entries)))


def take_in(
    store: Store, difference: Difference, *, actor: Actor, advance: Callable[[int], None]
) -> Iterator[tuple[str, int]]:
    """Yields the store's id and how many proposals were made, after each batch. It can be resumed."""
    known = difference.known
    for start in range(0, max(len(difference.changed), 1), _AT_A_TIME):
        batch = difference.changed[start : start + _AT_A_TIME]
        with write(actor) as log:
            known = known or _create(log, store)
            made = [proposal for pair in batch if (proposal := _apply(log, known, store, pair))]
            if start + _AT_A_TIME >= len(difference.changed) and _copy_digest(store) not in known.copies:
                copies = [*known.copies, _copy_digest(store)]
                ImportedStore.objects.filter(pk=known.pk).update(copies=copies, imported_at=log.now)
        follow_up(made)
        advance(len(batch))
        yield known.pk, len(made)


def _create(log: Log, store: Store) -> ImportedStore:
    family, pk = log.family(store.family), new_id("sto")
    log.event("store.imported", family.pk, family, store=pk, format=store.format)
    name = PurePath(store.name).name
    return ImportedStore.objects.create(
        pk=pk, family=family, format=store.format, name=name, imported_at=log.now
    )


def _served_memory(row: ImportedEntry | None) -> Memory | None:
    """What this entry became, if that is still being served."""
    # One that was absorbed only added evidence to a memory that is not the store's to change.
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
    # It has come back, or changed back, to what is still served.
    same = all(getattr(memory.current, name) == value for name, value in pair.entry.wording().items())
    return None if same else Op.UPDATE


def _waits_alone(row: ImportedEntry) -> bool:
    """Two stores with the same entry share its proposal."""
    others = ImportedEntry.objects.filter(proposal=row.proposal_id, gone=False).exclude(pk=row.pk)
    return row.proposal.pending and not others.exists()


def _apply(log: Log, known: ImportedStore, store: Store, pair: Pair) -> Proposal | None:
    if pair.row:
        # It may have been decided since the comparison, which took no lock.
        pair.row.proposal = get_proposal(pair.row.proposal_id, actor=log.actor)
        if _waits_alone(pair.row):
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
    return ProposalIn.read(fields | {"sources": [_source(log, store, entry, fields["subject"])]})


def _source(log: Log, store: Store, entry: StoreEntry | None, subject: str | None) -> str:
    """Each entry's own part of the file, so that erasing one takes no other's evidence."""
    said = (entry.raw or entry.text) if entry else "This copy lacks an entry that an earlier one had."
    # Only the last part of a path: the folders above are the importer's own business.
    place = (entry.place if entry else store.name).removeprefix(f"{PurePath(store.name).parent}/")
    body: dict[str, Any] = {
        "family": store.family,
        "subject": subject,
        "task": place,
        "metadata": {"format": store.format},
    }
    body |= {"origin": Origin.FILE, "messages": [{"role": "file", "content": said}]}
    return record_stand_in(log, EpisodeIn.read(body))
