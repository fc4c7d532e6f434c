"""Diffs by word, and by character in scripts without spaces."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Literal, NamedTuple

import regex

from memoryreview.lib.text.terms import UNSPACED

_WORDS = regex.compile(rf"[\w--[{UNSPACED}]]+|\s+|\X", regex.V1)
# SequenceMatcher is quadratic, so a longer stretch is shown as replaced whole.
_MAX_COMPARISONS = 4_000_000


class Piece(NamedTuple):
    change: Literal["same", "removed", "added"]
    text: str


def diff(old: str, new: str) -> list[Piece]:
    """Return pieces whose `same` and `removed` parts form the old text, and `same` and `added` the new."""
    pieces: list[Piece] = []
    for equal, before, after in _blocks(old.splitlines(keepends=True), new.splitlines(keepends=True)):
        if equal:
            pieces.append(Piece("same", before))
        else:
            pieces += _by_word(before, after)
    return [piece for piece in pieces if piece.text]


def _by_word(old: str, new: str) -> Iterator[Piece]:
    for equal, before, after in _blocks(_WORDS.findall(old), _WORDS.findall(new)):
        if equal:
            yield Piece("same", before)
        else:
            yield from (Piece("removed", before), Piece("added", after))


def _blocks(old: list[str], new: list[str]) -> list[tuple[bool, str, str]]:
    if len(old) * len(new) > _MAX_COMPARISONS:
        return [(old == new, "".join(old), "".join(new))]
    blocks: list[tuple[bool, str, str]] = []
    codes = SequenceMatcher(str.isspace, old, new, autojunk=False).get_opcodes()
    for position, (code, i, j, k, m) in enumerate(codes):
        before, after = "".join(old[i:j]), "".join(new[k:m])
        # A lone space between two changes counts as changed, or the sentence would be split into fragments.
        equal = code == "equal" and not (before == " " and 0 < position < len(codes) - 1)
        if blocks and not equal and not blocks[-1][0]:
            _, earlier_before, earlier_after = blocks.pop()
            before, after = earlier_before + before, earlier_after + after
        blocks.append((equal, before, after))
    return blocks
