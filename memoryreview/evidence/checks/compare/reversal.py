"""Finds a statement that has the words of its source, and the opposite meaning."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from memoryreview.evidence.checks.base import CheckContext, SourceEpisode, is_rule
from memoryreview.evidence.checks.compare.clashes import Extent, find_clash
from memoryreview.evidence.checks.compare.language import is_foreign
from memoryreview.evidence.checks.compare.reading import Passage, bag_of, coverage, parse
from memoryreview.evidence.checks.compare.scope import (
    LIGHT,
    complementary,
    different_condition,
    relatives_mentioned,
)
from memoryreview.evidence.checks.matching.patterns import HAN, phrases
from memoryreview.evidence.checks.matching.sources import user_words
from memoryreview.vocabulary import Outcome

_SENTENCE = re.compile(r"(?:[^.!?;\n。！？；]|\.(?=\w))+[?？]?")
_WORD_START = re.compile(rf"\b[a-z]{{3,4}}|[{HAN}]", re.ASCII)
# A question, a wish or a complaint about what was done names what the speaker may not want.
_ASSERTS_NOTHING = phrases(
    r"""too|again|why|keeps? \w+ing|used to|I wish|\w+\?$
    |^you (?:just |never )?(?:did(?:n't)?|\w+(?<!e)ed)""",
    "太|又|怎么|为什么|以前|[吗呢？?]$",
)
# In "don't forget to pay", what is denied is the forgetting.
_REMINDER = re.compile(r"\b(?:don['’]?t|do not|never) forget to ", re.IGNORECASE)
_LIMITING = ("if", "unless", "before", "after", "until")
# This "no" answers a question, and negates nothing that follows it.
_BARE_NO = re.compile(r"^no (?=(?:I|we|it|my|the)\b)", re.IGNORECASE)
_MAX_CLAIMS, _MAX_MATCHES = 10, 20
_MAX_READ, _LONGEST_SENTENCE = 20_000, 400
# How much of their words the claim and the source must share: as sentences, and in the disputed clauses.
_MIN_SHARED = 0.7


class Reversal(NamedTuple):
    claim: Passage
    said: str
    episode: str


def find_reversal(context: CheckContext) -> Reversal | None:
    """Return a sentence of the proposal that a source seems to deny, and that none confirms."""
    # A lesson from a failure rightly says the opposite of what was tried.
    sources = [s for s in context.supporting if not (is_rule(context) and s.outcome == Outcome.FAILURE)]
    statements = {source.id: list(_statements(source)) for source in sources[:_MAX_MATCHES]}
    ignored = {*LIGHT, *parse(context.subject).bag}
    for claim in parse(context.content.text).sentences[:_MAX_CLAIMS]:
        # Within an episode the last word counts, as people correct themselves.
        last = {pk: said for pk, each in statements.items() if (said := _last_on_topic(claim, each, ignored))}
        if (
            last
            and all(_denies(said, claim, ignored) for said in last.values())
            and not is_foreign(claim.text)
        ):
            episode, said = next(iter(last.items()))
            return Reversal(claim, said.text, episode)
    return None


def _statements(source: SourceEpisode) -> Iterator[str]:
    """Yield the sentences of the user and of the feedback, in order."""
    text = "\n".join([*user_words(source), source.notes])[-_MAX_READ:]
    return (
        _BARE_NO.sub("", each.strip()) for each in _SENTENCE.findall(text) if len(each) <= _LONGEST_SENTENCE
    )


def _last_on_topic(claim: Passage, statements: list[str], ignored: set[str]) -> Passage | None:
    gist = _gist(claim, ignored)
    for text in islice(_sharing_words(claim.text, reversed(statements)), _MAX_MATCHES):
        said = parse(text)
        if coverage(gist, said.bag) >= _MIN_SHARED and not _ASSERTS_NOTHING.search(text):
            return said
    return None


def _sharing_words(claim: str, statements: Iterable[str]) -> Iterator[str]:
    """Skip the sentences that cannot match, as parsing them all would be slow."""
    starts = set(_WORD_START.findall(claim.lower()))
    for text in statements:
        lowered = text.lower()
        if 4 * sum(start in lowered for start in starts) >= len(starts) > 0:
            yield text


def _denies(said: Passage, claim: Passage, ignored: set[str]) -> bool:
    clash = find_clash(claim, said)
    if not clash or clash.kind == "value" or complementary(claim, said) or _is_narrower(said, claim):
        return False
    if _REMINDER.search(said.text) and not any(clause.negated for clause in claim.clauses):
        return False
    # "Not after nine" agrees with "before nine".
    if clash.kind == "polarity" and _order_words(claim) | _order_words(said) == {"before", "after"}:
        return False
    ours, theirs = _part(claim, clash.ours), _part(said, clash.theirs)
    if relatives_mentioned(theirs) - relatives_mentioned(claim):
        return False
    words = [word for word in theirs.words if word.key in claim.bag or word.key not in LIGHT]
    # In "don't hesitate to call", what is denied is the hesitating.
    if not words or (theirs.clauses[0].negated and words[0].key not in claim.bag):
        return False
    shared = min(coverage(bag_of(words), claim.bag), coverage(_gist(ours, ignored), theirs.bag))
    return shared >= _MIN_SHARED and not different_condition(claim, said, clash)


def _is_narrower(said: Passage, claim: Passage) -> bool:
    """Return whether it denies only a case, as "no coffee after four" does of "drinks coffee"."""
    limits = (bag_of(clause.words) for clause in said.clauses if clause.role in _LIMITING)
    return any(clause.negated for clause in said.clauses) and any(
        limit and not coverage(limit, claim.bag) for limit in limits
    )


def _gist(passage: Passage, ignored: set[str]) -> dict[str, float]:
    return {key: weight for key, weight in passage.bag.items() if key not in ignored}


def _part(passage: Passage, extent: Extent) -> Passage:
    clauses = [clause for clause in passage.clauses if clause.start < extent[1] and extent[0] < clause.end]
    return Passage(passage.source, clauses, *extent)


def _order_words(passage: Passage) -> set[str]:
    return {clause.role for clause in passage.clauses} & {"before", "after"}
