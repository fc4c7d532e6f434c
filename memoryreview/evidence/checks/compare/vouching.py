"""Whether what a user said bears out a claim about them. In doubt it does not: a person will then look."""

import re

from memoryreview.evidence.checks.base import SourceEpisode
from memoryreview.evidence.checks.compare.reading import Passage, parse
from memoryreview.evidence.checks.matching.sources import occurs, said_by_user, user_words
from memoryreview.lib.text.terms import terms

_PARTS = re.compile(r"[,;.，；。]|\b(?:and|but|also)\b|而且|并且", re.I)


def vouches_for(source: SourceEpisode, claim: str) -> bool:
    quote = source.quote or ""
    if not said_by_user(source) or not _bears_on(quote, claim):
        return False
    # The whole sentence counts, as "eat peanuts" is in "I do not eat peanuts".
    around = [
        sentence
        for said in user_words(source)
        for sentence in parse(said).sentences
        if occurs(quote, sentence.text) or occurs(sentence.text, quote)
    ]
    context = parse(" ".join(sentence.text for sentence in around))
    parts = (parse(part).bag for part in _PARTS.split(claim))
    return _denies(context) == _denies(parse(claim)) and all(
        words.keys() & context.bag.keys() for words in parts if words
    )


def _bears_on(quote: str, claim: str) -> bool:
    """Or quoting "hello" would vouch for anything."""
    claimed = {term for term in terms(claim) if len(term) > 1}
    return 4 * len(claimed & set(terms(quote))) >= len(claimed) > 0


def _denies(passage: Passage) -> bool:
    return any(clause.negated for clause in passage.clauses)
