"""Diffs by word, and by character in scripts without spaces."""

import re
from collections.abc import Iterable, Iterator
from itertools import accumulate, groupby
from typing import Literal, NamedTuple

import regex
from rapidfuzz.distance import Postfix, Prefix

from memoryreview.lib.text.alignment import align
from memoryreview.lib.text.terms import UNSPACED

# A line takes the empty lines after it, and a word its spaces, so that those do not line up by themselves.
_LINES = re.compile(r"[^\n]+\n*|\n+")
# Flags are paired here, because `\X` takes quadratic time on a long row of them.
_WORDS = regex.compile(
    rf"([\w--[{UNSPACED}]]+|\r?\n|[^\S\n]|\p{{Regional_Indicator}}{{1,2}}|\X)([^\S\r\n]*)", regex.V1
)
# A match of up to this many characters, between two longer changes, is taken for chance.
_CHANCE_MATCH = 3
# Where a reader expects a change to start and end, the best first: after a line, a sentence, a word.
_BOUNDARIES = re.compile(r"(?<=\n)()|(?:(?<=[.!?] )|(?<=[。！？]))()|(?<= )()")
_LONGEST_SLIDE = 40


class Piece(NamedTuple):
    change: Literal["same", "removed", "added"]
    text: str


# A stretch of the old text, and what stands for it in the new.
_Block = tuple[str, str]


def diff(old: str, new: str) -> list[Piece]:
    """Return pieces whose `same` and `removed` parts form the old text, and `same` and `added` the new."""
    pieces: list[Piece] = []
    blocks = _at_boundaries(_joined(_by_line(old, new)))
    for before, after in _joined(_without_fragments(blocks)):
        if before == after:
            pieces.append(Piece("same", before))
        else:
            pieces += Piece("removed", before), Piece("added", after)
    return [piece for piece in pieces if piece.text]


def _by_line(old: str, new: str) -> Iterator[_Block]:
    before, after = _LINES.findall(old), _LINES.findall(new)
    i = j = 0
    for next_i, next_j in align(before, after, phrase=1):
        if (i, j) != (next_i, next_j):
            yield from _by_word("".join(before[i:next_i]), "".join(after[j:next_j]))
        yield before[next_i], after[next_j]
        i, j = next_i + 1, next_j + 1
    yield from _by_word("".join(before[i:]), "".join(after[j:]))


def _by_word(old: str, new: str) -> Iterator[_Block]:
    (before, old_starts), (after, new_starts) = _words(old), _words(new)
    old_end = new_end = 0
    for i, j in align(before, after, phrase=4):
        yield from _gap(old[old_end : old_starts[i]], new[new_end : new_starts[j]])
        yield before[i], after[j]
        old_end, new_end = old_starts[i] + len(before[i]), new_starts[j] + len(after[j])
    yield from _gap(old[old_end:], new[new_end:])


def _words(text: str) -> tuple[list[str], list[int]]:
    """Return the words, and where each starts."""
    found = _WORDS.findall(text)
    return [word for word, _ in found], [0, *accumulate(len(word) + len(spaces) for word, spaces in found)]


def _gap(old: str, new: str) -> Iterator[_Block]:
    """Yield what lies between two matching words. A space at either end of both has not changed."""
    if old != new and old[:1] == new[:1] == " ":
        yield " ", " "
        old, new = old[1:], new[1:]
    if old != new and old[-1:] == new[-1:] == " ":
        yield from ((old[:-1], new[:-1]), (" ", " "))
    elif old or new:
        yield old, new


def _joined(blocks: Iterable[_Block]) -> list[_Block]:
    """Join neighbours that are both equal or both changed."""
    runs = (zip(*run, strict=True) for _, run in groupby(blocks, key=lambda block: block[0] == block[1]))
    return [("".join(before), "".join(after)) for before, after in runs]


def _at_boundaries(blocks: list[_Block]) -> list[_Block]:
    """Slide each addition or removal to its best place: "A[. B]. C" says the same as "A. [B. ]C"."""
    blocks = [("", ""), *blocks, ("", "")]
    for n in range(1, len(blocks) - 1):
        before, after = blocks[n]
        if bool(before) != bool(after):
            left, moved, right = _slid(blocks[n - 1][0], before or after, blocks[n + 1][0])
            blocks[n - 1 : n + 2] = (left, left), (moved, "") if before else ("", moved), (right, right)
    return _joined(block for block in blocks if any(block))


def _slid(left: str, changed: str, right: str) -> tuple[str, str, str]:
    back = Postfix.similarity(left[-_LONGEST_SLIDE:], left[-_LONGEST_SLIDE:] + changed)
    ahead = Prefix.similarity(right[:_LONGEST_SLIDE], changed + right[:_LONGEST_SLIDE])
    whole, size = left + changed + right, len(changed)

    def fault(start: int) -> tuple[int, int]:
        found = (_BOUNDARIES.match(whole, position) for position in (start, start + size))
        return sum(each.lastindex or 0 if each else 5 for each in found), abs(start - len(left))

    start = min(range(len(left) - back, len(left) + ahead + 1), key=fault)
    return whole[:start], whole[start : start + size], whole[start + size :]


def _without_fragments(blocks: list[_Block]) -> Iterator[_Block]:
    """Count a chance match as changed, or a rewritten sentence would be split into fragments."""
    for n, (before, after) in enumerate(blocks):
        inside = before == after and 0 < n < len(blocks) - 1
        if inside and _is_chance(before, blocks[n - 1], blocks[n + 1]):
            yield from ((before, ""), ("", after))
        else:
            yield before, after


def _is_chance(match: str, earlier: _Block, later: _Block) -> bool:
    # Where text was only added or only removed, showing a match as replaced would mislead.
    replaced = (earlier[0] or later[0]) and (earlier[1] or later[1])
    longest = min(_CHANCE_MATCH, max(map(len, earlier)) // 2, max(map(len, later)) // 2)
    return bool(replaced) and "\n" not in match and len(match.strip()) <= longest
