"""Works out which memories an edited block changes.

The server gives an agent no earlier text, so the block's own marks say which passages are unchanged.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from decimal import Decimal
from itertools import groupby

from .. import chunks
from ..chunks import Chunk, Section
from ..places import Place, condition_for, in_order
from . import edits, wording
from .layout import OTHERS, Layout, Mark, Passage, State, section_hash, text_hash
from .manifest import Change
from .wording import Wording

# A chunk is an edit of another if this fraction of their words match.
_MIN_SIMILARITY = 0.5
_MAX_COMPARISONS, _WORDS_COMPARED = 20_000, 2000


@dataclass(eq=False)
class _Entry:
    """A passage that the block had, or that someone added."""

    mark: Mark | None = None
    # The memory as it is served now, if it is.
    served: Passage | None = None
    # What the block has for it now.
    chunks: list[Chunk] = field(default_factory=list)

    @property
    def is_intact(self) -> bool:
        return self.mark is not None and self.mark.text == text_hash(self.chunks)

    @property
    def is_item(self) -> bool:
        is_bullet = len(self.chunks) == 1 and bool(chunks.BULLET.match(self.chunks[0].source))
        return is_bullet and (self.served is None or self.served.is_item)

    def stood_in(self, section: Section) -> bool:
        return self.mark is not None and self.mark.section == section_hash(section)


def find_changes(name: str, body: str, state: State, layout: Layout, scope: str) -> list[Change]:
    """Compare a block's body with the `state` that it was written in. `layout` is what is approved now."""
    written = [_Entry(mark, _served(mark, layout)) for mark in state.marks]
    # A merge can bring in a passage without its mark.
    merged = [_Entry(each.mark, each) for each in layout.passages if each.mark not in state.marks]
    entries = _assign(chunks.split(body), written, merged)
    places = _places(name, entries)
    changes = [_change(name, entry, places.get(entry), scope) for entry in entries]
    present = {entry.served.memory.memory for entry in entries if entry.served}
    changes += [
        edits.retirement(name, _target(entry.mark, entry.served))
        for entry in written
        if entry.mark and entry.served and entry.served.memory.memory not in present
    ]
    return [change for change in changes if change]


def _served(mark: Mark, layout: Layout) -> Passage | None:
    same_id = [each for each in layout.passages if each.mark.memory == mark.memory]
    return same_id[0] if len(same_id) == 1 else next((each for each in same_id if each.mark == mark), None)


def _target(mark: Mark, served: Passage) -> edits.Target:
    """Name the version that the editor saw, so that the proposal cannot undo an update unnoticed."""
    return served.memory.memory, served.mark.version if mark == served.mark else mark.version


def _assign(found: list[Chunk], written: list[_Entry], merged: list[_Entry]) -> list[_Entry]:
    """Give each chunk to an entry, and return the entries in the block's order."""
    owners = _intact(found, written + merged)
    _assign_similar(found, owners, [entry for entry in written if entry not in owners.values()])
    missing = set(written) - set(owners.values())
    following = dict(zip([None, *written], written, strict=False))
    expected = following.get(None)
    for n, chunk in enumerate(found):
        if n not in owners and (before := owners.get(n - 1)) and _continues(before, found, owners, n):
            owners[n] = before
        elif n not in owners and not chunk.is_heading and any(map(str.isalnum, chunk.text)):
            # New words where a passage stood are a rewrite of it.
            is_rewrite = expected and expected in missing and expected.stood_in(chunk.section)
            owners[n] = expected if expected and is_rewrite else _Entry()
            missing.discard(owners[n])
        if owner := owners.get(n):
            owner.chunks.append(chunk)
            expected = following.get(owner) if owner.mark else expected
    return list(dict.fromkeys(owners[n] for n in sorted(owners)))


def _intact(found: list[Chunk], entries: list[_Entry]) -> dict[int, _Entry]:
    """Return the owner of each chunk that is part of an unchanged passage, by the chunk's index."""
    waiting: dict[tuple[int, str], list[_Entry]] = {}
    for entry in entries:
        if entry.mark:
            waiting.setdefault((entry.mark.size, entry.mark.text), []).append(entry)
    sizes, owners = sorted({size for size, _ in waiting}, reverse=True), dict[int, _Entry]()
    for start, chunk in enumerate(found):
        for size in () if start in owners else sizes:
            if equal := waiting.get((size, text_hash(found[start : start + size]))):
                entry = next((each for each in equal if each.stood_in(chunk.section)), equal[0])
                equal.remove(entry)
                owners |= dict.fromkeys(range(start, start + size), entry)
                break
    return owners


def _assign_similar(found: list[Chunk], owners: dict[int, _Entry], missing: list[_Entry]) -> None:
    old = [(entry, chunk) for entry in missing if entry.served for chunk in entry.served.chunks]
    new = [n for n in range(len(found)) if n not in owners]
    if len(old) * len(new) > _MAX_COMPARISONS:
        return
    words = {n: found[n].text.split()[:_WORDS_COMPARED] for n in new}
    scored = [
        (_similarity(places, words[n]), position, n)
        for position, (_, chunk) in enumerate(old)
        for places in [_word_places(chunk.text.split()[:_WORDS_COMPARED])]
        for n in new
        if chunk.is_heading == found[n].is_heading
    ]
    taken = set()
    for similarity, position, n in sorted(scored, key=lambda each: -each[0]):
        if similarity >= _MIN_SIMILARITY and position not in taken and n not in owners:
            owners[n] = old[position][0]
            taken.add(position)


def _word_places(words: list[str]) -> tuple[dict[str, int], int]:
    """Return a bit mask of the places of each word, and the number of words."""
    masks: dict[str, int] = {}
    for place, word in enumerate(words):
        masks[word] = masks.get(word, 0) | 1 << place
    return masks, len(words)


def _similarity(places: tuple[dict[str, int], int], words: list[str]) -> float:
    """Return the share of two texts' words that are in their longest common subsequence.

    This is Hyyrö's bit-parallel method, which takes one step for a word however often it is repeated.
    """
    masks, length = places
    unmatched = every = (1 << length) - 1
    for word in words:
        if matches := unmatched & masks.get(word, 0):
            unmatched = ((unmatched + matches) | (unmatched - matches)) & every
    return 2 * (length - unmatched.bit_count()) / max(length + len(words), 1)


def _continues(before: _Entry, found: list[Chunk], owners: dict[int, _Entry], n: int) -> bool:
    """Return whether a new chunk belongs to the passage above it. An item under "Never:" must stay there."""
    chunk, above = found[n], found[n - 1]
    if owners.get(min((later for later in owners if later > n), default=-1)) is before:
        return True
    if chunk.is_heading:
        return False
    extends_list = chunk.is_item and not before.is_item and (above.is_item or not above.ends_in_blank_line)
    return extends_list or chunk.is_code or (not before.is_item and above.text.endswith(":"))


def _own_section(entry: _Entry) -> Section | None:
    """Return the headings that say when the entry applies, or None if it is in the list of other memories."""
    section = entry.chunks[0].section
    if entry.chunks[0].is_heading:
        section = section[:-1]
    return (section[section.index(OTHERS) + 1 :] or None) if OTHERS in section else section


def _is_under_other_headings(entry: _Entry) -> bool:
    return not entry.stood_in(entry.chunks[0].section)


def _places(name: str, entries: list[_Entry]) -> dict[_Entry, Place]:
    """Return where each entry stands now, except for those that sync lists by itself."""
    places: dict[_Entry, Place] = {}
    first = next((each.served.place for each in entries if each.served and each.served.place), None)
    file = first.file if first else name
    for entry in entries:
        old, section = entry.served and entry.served.place, _own_section(entry)
        if old and not _is_under_other_headings(entry):
            places[entry], file = old, old.file
        elif section is not None and (old or (not entry.served and (section or first))):
            levels = tuple(heading.level for heading in section)
            places[entry] = Place(file, old.position if old else Decimal(0), levels, entry.is_item)
    for _, group in groupby(list(places.items()), lambda each: each[1].file):
        run = dict(group)
        positions = in_order([place.position or None for place in run.values()])
        places |= {
            entry: replace(place, position=position)
            for (entry, place), position in zip(run.items(), positions, strict=True)
        }
    return places


def _change(name: str, entry: _Entry, place: Place | None, scope: str) -> Change | None:
    if entry.served is None or entry.mark is None:
        return None if entry.is_intact else edits.addition(name, _addition(entry, place, scope))
    served = entry.served
    changed: Wording = {}
    if not entry.is_intact:
        before = _read(served.chunks, served.is_item, served)
        changed = wording.differences(before, _read(entry.chunks, served.is_item, served))
    if place and served.place:
        changed = dict(_moves(entry, served, place)) | changed
    return edits.update(name, _target(entry.mark, served), changed) if changed else None


def _moves(entry: _Entry, served: Passage, place: Place) -> Iterator[tuple[str, str]]:
    condition = condition_for(served.scope, _own_section(entry) or ())
    if _is_under_other_headings(entry) and condition != served.memory.applies_when:
        yield "applies_when", condition
    # The place of an older version is not known, so its order here may be no one's edit.
    if place != served.place and entry.mark and entry.mark.version == served.mark.version:
        yield "path", str(place)


def _addition(entry: _Entry, place: Place | None, scope: str) -> Wording:
    fields = _read(entry.chunks, entry.is_item, None)
    if place is None or fields["applies_when"]:
        return fields
    return fields | {"applies_when": condition_for(scope, _own_section(entry) or ()), "path": str(place)}


def _read(run: list[Chunk], is_item: bool, served: Passage | None) -> Wording:
    text = chunks.text_of(run)
    if is_item and chunks.BULLET.match(text):
        text = chunks.without_bullet(text)
    return wording.read(text, served.memory if served else None)
