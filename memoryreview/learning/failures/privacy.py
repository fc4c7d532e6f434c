"""Finds what a shared lesson repeats of one person's data."""

import json
import re
from collections.abc import Iterator, Sequence

import regex

from memoryreview.learning.patterns.examples import is_widespread, looks_personal
from memoryreview.lib.text.terms import UNSPACED, fold
from memoryreview.models import Episode, Occurrence

_TOKEN = regex.compile(rf"[{UNSPACED}]|[[\w@.+-]--[{UNSPACED}]]*[\w--[{UNSPACED}]]", regex.V1)
_CAPITALISED = regex.compile(r"(?<=[\p{Ll},] |\"|\p{Lu}\p{Ll}{1,3}\. )\p{Lu}[\p{L}-]+")
_NON_ASCII_VALUE = re.compile(r'"([^\x00-\x7f]{2,20})"(?!\s*:)')
# This many words in a row, taken from a user's turn, are that user's words.
_QUOTED_WORDS = 7
_MAX_CHARACTERS = 300_000


class _Source:
    def __init__(self, occurrence: Occurrence, episode: Episode) -> None:
        self.occurrence = occurrence
        recorded = json.dumps([episode.metadata, episode.expected], ensure_ascii=False)
        parts = [episode.subject, episode.task, episode.latest("feedback"), recorded]
        self.text = "\n".join(filter(None, [*parts, *(turn.text for turn in episode.turns)]))[
            :_MAX_CHARACTERS
        ]
        self.words = _joined(self.text)
        said = [turn.text for turn in episode.turns if turn.speaker == "user"]
        self.user_words = _joined("\n".join([episode.task or "", *said])[:_MAX_CHARACTERS])
        self.names = {*_CAPITALISED.findall(self.text), *_NON_ASCII_VALUE.findall(self.text)}
        self.subject_words = [
            *filter(None, [episode.subject]),
            *re.findall(r"[^\W_]{3,}", episode.subject or ""),
        ]


def private_parts(text: str, examples: Sequence[Occurrence], episodes: dict[str, Episode]) -> list[str]:
    """Return the ids, names and quotations in the text that come from too few of the examples.

    What most episodes contain, such as the agent's instructions or a product's name, belongs to nobody.
    """
    sources = [_Source(each, episodes[each.episode_id]) for each in examples]
    found = []
    for part in dict.fromkeys(_suspects(text, sources)):
        holders = [each.occurrence for each in sources if _joined(part) in each.words]
        if holders and not is_widespread(holders):
            found.append(part)
    return found


def _suspects(text: str, sources: list[_Source]) -> Iterator[str]:
    tokens = _TOKEN.findall(text)
    yield from filter(looks_personal, tokens)
    for source in sources:
        yield from (word for word in source.subject_words if _joined(word) in _joined(text))
        for name in source.names:
            # A word that is also written in lower case, such as "Basic" in "Basic Economy", is not a name.
            is_common = name.isascii() and re.search(
                rf"(?<![\w@.]){re.escape(name.lower())}\b(?![_@.]\w)", source.text
            )
            if (name in tokens or (not name.isascii() and name in text)) and not is_common:
                yield name
        if source.occurrence.subject:
            runs = (tokens[start : start + _QUOTED_WORDS] for start in range(len(tokens) - _QUOTED_WORDS + 1))
            yield from (run for run in map(" ".join, runs) if _joined(run) in source.user_words)


def _joined(text: str) -> str:
    """Return the folded words between spaces, so that `in` matches whole words."""
    return f" {' '.join(_TOKEN.findall(fold(text).replace('_', ' ')))} "
