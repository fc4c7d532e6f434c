"""Cuts a proposal's sources to the parts that bear on it, and finds a model's quote in what it was shown."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import regex

from memoryreview.client.credentials import mask_credentials
from memoryreview.evidence.checks.base import SourceEpisode
from memoryreview.lib.text.budget import estimate_tokens, fair_share
from memoryreview.lib.text.terms import terms

_MAX_SOURCES, _MAX_PASSAGES = 5, 5000
# Up to 400 characters, ending at a sentence's end if there is one, and else at a space.
_PASSAGE = regex.compile(r"(?s)\S.{0,399}\Z|\S.{0,398}(?:[。！？\n]|[.!?](?=\s))|\S.{0,399}(?=\s)|\S.{0,399}")
_AROUND_A_QUOTE = " \t\n\"'“”‘’「」«».。…"


@dataclass(frozen=True)
class Passage:
    speaker: str
    text: str

    @property
    def line(self) -> str:
        return f"{self.speaker}: {self.text}"


@dataclass(frozen=True)
class Excerpt:
    source: SourceEpisode
    passages: list[Passage]
    is_whole: bool


def excerpts(sources: Sequence[SourceEpisode], claim: str, tokens: int) -> list[Excerpt]:
    """Share the tokens among the first few readable sources. New ones, and quoted ones, go first."""
    readable = [source for source in sources if not source.unread and source.text.strip()]
    chosen = sorted(readable, key=lambda source: (source.inherited, not source.quote))[:_MAX_SOURCES]
    split = [list(islice(_passages(source), _MAX_PASSAGES)) for source in chosen]
    share = fair_share([sum(estimate_tokens(each.line) for each in passages) for passages in split], tokens)
    return [
        Excerpt(source, kept, len(kept) == len(passages))
        for source, passages in zip(chosen, split, strict=True)
        for kept in [_most_relevant(passages, f"{claim} {source.quote or ''}", share)]
    ]


def locate(quote: str, text: str) -> tuple[int, int] | None:
    """Return where the text has these words. Only case, spacing and the marks around them may differ."""
    if not (words := quote.strip(_AROUND_A_QUOTE).split()):
        return None
    # Whole words only, so that "I can" is not found in "I cannot".
    letter = r"[\p{Latin}\p{Cyrillic}\p{Greek}\d]"
    edge = rf"(?:(?<!{letter})|(?!['’]?{letter}))"
    found = regex.search(edge + r"\s+".join(map(regex.escape, words)) + edge, text, regex.IGNORECASE)
    return found.span() if found else None


def _passages(source: SourceEpisode) -> Iterator[Passage]:
    said = [
        (f"{turn.speaker} calls {turn.tool}" if turn.kind == "call" else turn.speaker, turn.text)
        for turn in source.turns
        if turn.kind != "thinking"
    ]
    if all(text != source.task for _, text in said):
        said.insert(0, ("task", source.task))
    for speaker, text in [("notes", source.notes), *said]:
        for match in _PASSAGE.finditer(mask_credentials(text)):
            yield Passage(speaker, " ".join(match[0].split()))


def _most_relevant(passages: list[Passage], claim: str, tokens: int) -> list[Passage]:
    """Keep, in their order, the passages that share rare words with the claim, and those next to them."""
    wanted = set(terms(claim))
    shared = [wanted.intersection(terms(passage.text)) for passage in passages]
    counts = Counter(term for each in shared for term in each)
    own = [sum(1 / counts[term] for term in sorted(each)) for each in shared]
    scores = [score + max(own[max(n - 1, 0) : n + 2]) / 2 for n, score in enumerate(own)]
    kept = []
    for n in sorted(range(len(passages)), key=lambda n: (-scores[n], passages[n].speaker != "user")):
        if (size := estimate_tokens(passages[n].line)) <= tokens:
            kept.append(n)
            tokens -= size
    return [passages[n] for n in sorted(kept)]
