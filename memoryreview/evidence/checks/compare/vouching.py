"""Decides whether what a user said supports a claim about them."""

import re

from memoryreview.evidence.checks.base import SourceEpisode
from memoryreview.evidence.checks.compare.language import is_foreign
from memoryreview.evidence.checks.compare.reading import Passage, parse
from memoryreview.evidence.checks.compare.wording import same_words
from memoryreview.evidence.checks.matching.sources import quote_occurs, said_by_user, user_words
from memoryreview.lib.text.terms import terms

_CLAIM_PARTS = re.compile(r"[,;.，；。]|\b(?:and|but|also)\b|而且|并且", re.I)


def vouches_for(source: SourceEpisode, claim: str) -> bool:
    """Return whether the user's quoted words support the claim. If in doubt, leave it to a person."""
    quote = source.quote or ""
    if not said_by_user(source) or not _is_relevant(quote, claim):
        return False
    # The whole sentence counts, as "eat peanuts" is in "I do not eat peanuts".
    around = [
        sentence
        for said in user_words(source)
        for sentence in parse(said).sentences
        if quote_occurs(quote, sentence.text) or quote_occurs(sentence.text, quote)
    ]
    surrounding = parse(" ".join(sentence.text for sentence in around))
    if is_foreign(surrounding.text) or is_foreign(claim):
        # A negation there would go unseen, so only the very sentence will do.
        return same_words(claim, surrounding.text)
    parts = (parse(part).bag for part in _CLAIM_PARTS.split(claim))
    return _has_negation(surrounding) == _has_negation(parse(claim)) and all(
        words.keys() & surrounding.bag.keys() for words in parts if words
    )


def _is_relevant(quote: str, claim: str) -> bool:
    """Return whether the quote has a quarter of the claim's terms, so that "hello" supports nothing."""
    claimed = {term for term in terms(claim) if len(term) > 1}
    return 4 * len(claimed & set(terms(quote))) >= len(claimed) > 0


def _has_negation(passage: Passage) -> bool:
    return any(clause.negated for clause in passage.clauses)
