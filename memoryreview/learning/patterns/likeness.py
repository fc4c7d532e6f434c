"""Groups sentences by the words that they share."""

import re
import secrets
from collections import Counter, defaultdict
from collections.abc import Sequence

from memoryreview.evidence.checks.matching.stopwords import content_words
from memoryreview.learning.patterns.corrections import ruled_out_part, without_interjection
from memoryreview.models import Pattern

_VALUES = re.compile(r"<\w+>|[A-Za-z_#-]*\d{2}[\dA-Za-z_-]*")
# Words that most corrections have, whatever they are about.
_STOCK_WORDS = content_words("use using said told asked forgot stop wrong need want repo project agent")


def topic(text: str) -> frozenset[str]:
    words = content_words(_VALUES.sub(" ", without_interjection(text)))
    return frozenset(words - _STOCK_WORDS or words)


def _signed_topic(text: str) -> frozenset[str]:
    """Mark the words that are ruled out, so that "A, not B" is unlike "B, not A"."""
    words = topic(text)
    ruled_out = topic(ruled_out_part(text)) & words
    return frozenset(f"-{word}" if word in ruled_out else word for word in words)


def most_typical(texts: Sequence[str]) -> int:
    """Return the position of the text that is most like the others."""
    topics = [_signed_topic(text) for text in texts]
    scores = [sum(_similarity(len(one & other), one, other) for other in topics) for one in topics]
    return scores.index(max(scores))


def candidate_patterns(family_id: str, kind: str, count: int) -> list[Pattern]:
    """Return the largest and the newest patterns. Comparing with all of them would take quadratic time."""
    patterns = Pattern.objects.filter(family=family_id, kind=kind).only("key", "summary", "examples")
    found = [*patterns.order_by("-episodes")[: count // 2], *patterns.order_by("-last_seq")[:count]]
    return list(dict.fromkeys(found))[:count]


class Groups:
    """Assigns each sentence to the most similar group so far, or to a new one."""

    def __init__(self, patterns: Sequence[Pattern], *, min_similarity: float = 0.5) -> None:
        self._min_similarity = min_similarity
        self._topics: dict[str, frozenset[str]] = {}
        self._keys_by_word: defaultdict[str, list[str]] = defaultdict(list)
        for pattern in patterns:
            self._add(pattern.key, _signed_topic(pattern.summary))

    def key_for(self, text: str) -> str:
        words = _signed_topic(text) or frozenset([""])
        shared = Counter(key for word in sorted(words) for key in self._keys_by_word[word])
        scores = {key: _similarity(count, words, self._topics[key]) for key, count in shared.items()}
        best = max(scores, key=scores.__getitem__, default=None)
        if best is None or scores[best] < self._min_similarity:
            self._add(best := new_key(), words)
        return best

    def _add(self, key: str, words: frozenset[str]) -> None:
        self._topics[key] = words or frozenset([""])
        for word in self._topics[key]:
            self._keys_by_word[word].append(key)


def new_key() -> str:
    return secrets.token_hex(16)


def _similarity(shared: int, one: frozenset[str], other: frozenset[str]) -> float:
    """Return the Dice coefficient. One word in common is chance, unless the texts have no other."""
    return 2 * shared / (len(one) + len(other)) if shared > 1 or (shared and one == other) else 0
