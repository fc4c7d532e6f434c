"""Lines up two sequences of tokens, in about linear time however long or repetitive they are."""

from bisect import bisect_left
from collections.abc import Hashable, Iterator, Sequence
from itertools import count

from rapidfuzz.distance import LCSseq, Postfix, Prefix

# The positions of two equal tokens, in the old sequence and in the new.
Match = tuple[int, int]

# A longest common subsequence takes quadratic time and memory, so it is found for this many tokens at a time.
_WINDOW = 4096


def align(old: Sequence[Hashable], new: Sequence[Hashable], *, phrase: int) -> Iterator[Match]:
    """Yield the matches, in order.

    Each run of `phrase` tokens that both sequences have exactly once is matched first, as in patience diff.
    That keeps unchanged passages whole, and leaves short gaps for the slower search.
    """
    codes: dict[Hashable, int] = {}
    before, after = ([codes.setdefault(token, len(codes)) for token in each] for each in (old, new))
    i = j = 0
    for next_i, next_j in _landmarks(before, after, phrase):
        if i < next_i and j < next_j:
            yield from _align_gap(before[i:next_i], after[j:next_j], i, j)
        yield next_i, next_j
        i, j = next_i + 1, next_j + 1
    yield from _align_gap(before[i:], after[j:], i, j)


def _landmarks(old: list[int], new: list[int], phrase: int) -> list[Match]:
    """Return the starts of the most unique phrases that come in the same order in both."""
    in_new = _unique_phrases(new, phrase)
    shared = [(i, in_new[words]) for words, i in _unique_phrases(old, phrase).items() if words in in_new]
    # `ends[n]` is the lowest position in `new` at which n + 1 of them can end.
    ends: list[int] = []
    depths = []
    for _, j in shared:
        depths.append(depth := bisect_left(ends, j))
        ends[depth : depth + 1] = [j]
    chain: list[Match] = []
    for match, depth in zip(reversed(shared), reversed(depths), strict=True):
        if depth == len(ends) - len(chain) - 1:
            chain.append(match)
    return chain[::-1]


def _unique_phrases(tokens: list[int], phrase: int) -> dict[tuple[int, ...], int]:
    starts: dict[tuple[int, ...], int] = {}
    for start, words in enumerate(zip(*(tokens[n:] for n in range(phrase)), strict=False)):
        starts[words] = -1 if words in starts else start
    return {words: start for words, start in starts.items() if start >= 0}


def _align_gap(old: list[int], new: list[int], i: int, j: int) -> Iterator[Match]:
    """Align two stretches that start at `i` and `j`."""
    head = Prefix.similarity(old, new)
    tail = Postfix.similarity(old[head:], new[head:])
    old_end, new_end = len(old) - tail, len(new) - tail
    yield from zip(range(i, i + head), count(j))
    for a, b in _by_window(old[head:old_end], new[head:new_end]):
        yield i + head + a, j + head + b
    yield from zip(range(i + old_end, i + len(old)), count(j + new_end))


def _by_window(old: list[int], new: list[int]) -> Iterator[Match]:
    """Slide a window along both, and keep the matches in its first half, which its edge does not distort."""
    i = j = 0
    while (old_left := len(old) - i) and (new_left := len(new) - j):
        if old_left * new_left <= _WINDOW**2:
            yield from ((i + a, j + b) for a, b in _common(old[i:], new[j:]))
            return
        # It takes the same share of each, so that both run out together.
        share = _WINDOW / max(old_left, new_left)
        width, height = int(old_left * share), int(new_left * share)
        matches = _common(old[i : i + width], new[j : j + height])
        kept = [(i + a, j + b) for a, b in matches if a + b < (width + height) // 2]
        yield from kept
        last_i, last_j = kept[-1] if kept else (i - 1, j - 1)
        # Where little matches, it still moves on by an eighth.
        i, j = max(last_i + 1, i + width // 8), max(last_j + 1, j + height // 8)


def _common(old: list[int], new: list[int]) -> Iterator[Match]:
    for block in LCSseq.editops(old, new).as_matching_blocks():
        yield from zip(range(block.a, block.a + block.size), count(block.b))
