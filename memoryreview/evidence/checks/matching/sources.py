"""Questions about source episodes: whether a quote occurs, who said what, and how varied they are."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import pairwise, zip_longest

from memoryreview.evidence.checks.base import CheckContext, SourceEpisode
from memoryreview.evidence.checks.matching.patterns import HAN, phrases
from memoryreview.evidence.checks.matching.stopwords import content_words, word_count
from memoryreview.lib.text.conversation import Turn

_QUOTE_MARKS = re.compile("[\"'`‘’“”„«»「」『』＂＇]")
_SPACE_BY_HAN = re.compile(f" (?=[{HAN}，。！？；：、])|(?<=[{HAN}，。！？；：、]) ")
_OMISSION = re.compile(r"\.{3,}|…+|\n")
_SPEAKER = re.compile(r"^\s{0,4}(?:user|customer|assistant|agent|tool|用户|客户|助手)\s?[:：]", re.I)
_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})|\\[nrt]")
_NOT_WORDING = re.compile(r"[^\w.]+|(?<!\d)\.|\.(?!\d)")
_AGREES = phrases(
    r"^(?:yes|yeah|yep|correct|right|exactly|that'?s (?:right|correct|it)|confirmed)",
    "^(?:是的|对的?[，。！]|对$|没错|是啊|嗯，?对|正确)",
)
_ACKNOWLEDGES = phrases(
    r"(?:noted|got it|understood|sorry|ok(?:ay)?|sure|of course)\W+(?:I'll|I will|I'm going to|no more)",
    "(?:好的|明白了?|了解|收到|抱歉)[，。！](?:以后|之后|我会|[为给帮][您你])",
)
_OF_ONESELF = phrases(
    "I (?:don't|do not|never|can't|cannot|hate|only|always)|too (?:long|short|much|many|formal)|stop",
    "我[^，。]{0,3}(?:不|只|讨厌)|太[长短多]|别再",
)
_REPLY_CHARACTERS = 300
# Stemming is the slow step, so word overlap is judged on this much of each side at most.
_MAX_CHARACTERS = 200_000
# No check needs to count higher, and stopping here keeps the count linear in the sources.
ENOUGH_SITUATIONS = 3
_MIN_SIMILARITY = 0.8
_OPENING_CHARACTERS = 600


def said_by_user(source: SourceEpisode) -> bool:
    """Return whether the source's quote occurs in a user's turn, or in the task if there are no turns.

    Automatic approval relies on this, so it ignores only case, spacing and quotation marks.
    """
    quote = _normalize_strictly(source.quote or "")
    if source.unread or not any(character.isalnum() for character in quote):
        return False
    return any(_contains_whole_words(_normalize_strictly(said), quote) for said in user_words(source))


def user_words(source: SourceEpisode) -> list[str]:
    if not source.turns:
        return [source.task]
    return [turn.text for turn in source.turns if turn.speaker == "user" and turn.kind == "speech"]


def quote_occurs(quote: str, text: str) -> bool:
    """Return whether the quote is in the text.

    A miss blocks the proposal, so this also ignores punctuation, JSON escapes, speaker labels and ellipses.
    """
    if quote_occurs_exactly(quote, text):
        return True
    parts = (_normalize_loosely(_SPEAKER.sub("", piece)) for piece in _OMISSION.split(quote))
    return _occur_in_order(parts, _normalize_loosely(text))


def quote_occurs_exactly(quote: str, text: str) -> bool:
    """Return whether the quote is in the text letter for letter, apart from what its ellipses leave out."""
    return quote in text or _occur_in_order(_OMISSION.split(quote), text)


def _occur_in_order(parts: Iterable[str], text: str) -> bool:
    position = 0
    for part in parts:
        if (start := text.find(part, position)) < 0:
            return False
        position = start + len(part)
    return True


def _normalize_strictly(text: str) -> str:
    bare = _QUOTE_MARKS.sub("", unicodedata.normalize("NFC", text).casefold())
    return _SPACE_BY_HAN.sub("", " ".join(bare.split()))


def _contains_whole_words(text: str, quote: str) -> bool:
    """Match whole words only, so that "I can" is not found in "I cannot"."""
    padded_text, padded_quote = (re.sub(r"[a-z\d]+", "\0\\g<0>\0", each) for each in (text, quote))
    return padded_quote in padded_text


def _normalize_loosely(text: str) -> str:
    unescaped = _ESCAPE.sub(lambda match: chr(int(match[1], 16)) if match[1] else " ", text)
    return _NOT_WORDING.sub("", unicodedata.normalize("NFKC", unescaped).casefold())


def split_first_hand(sources: tuple[SourceEpisode, ...]) -> tuple[str, str]:
    """Return two texts: what users, tools and feedback said, and the assistant's unconfirmed words."""
    first_hand: list[str] = []
    assistant: list[str] = []
    for source in sources:
        first_hand += [source.task, source.notes]
        for turn, reply in zip_longest(source.turns, source.turns[1:]):
            (assistant if turn.speaker == "assistant" and not agrees(reply) else first_hand).append(turn.text)
    return "\n".join(first_hand), "\n".join(assistant)


def agrees(reply: Turn | None) -> bool:
    return bool(reply and reply.speaker == "user" and _AGREES.match(reply.text.strip()))


def acknowledgements(sources: tuple[SourceEpisode, ...]) -> str:
    """Return the replies in which the assistant repeats what a user has just said about themselves."""
    return "\n".join(
        reply.text[:_REPLY_CHARACTERS]
        for source in sources
        for turn, reply in pairwise(source.turns)
        if (turn.speaker, reply.speaker) == ("user", "assistant")
        and _ACKNOWLEDGES.match(reply.text)
        and _OF_ONESELF.search(turn.text[:_REPLY_CHARACTERS])
    )


def claim_words(context: CheckContext) -> set[str]:
    return content_words(context.content.text or "") - content_words(f"{context.subject or ''} prefers 偏好")


def found_in(words: set[str], text: str) -> set[str]:
    return words if len(text) > _MAX_CHARACTERS else words & content_words(text)


def first_hand_share(context: CheckContext) -> float:
    words = claim_words(context)
    return word_count(found_in(words, split_first_hand(context.supporting)[0])) / (word_count(words) or 1)


def count_situations(sources: Iterable[SourceEpisode]) -> int:
    """Count the sources, with near-copies counted once, up to `ENOUGH_SITUATIONS`."""
    seen: list[set[str]] = []
    for source in {source.id: source for source in sources}.values():
        words = _situation_words(source)
        if not any(_similar(words, other) for other in seen):
            seen.append(words)
        if len(seen) == ENOUGH_SITUATIONS:
            break
    return len(seen)


def _situation_words(source: SourceEpisode) -> set[str]:
    asked = " ".join(said[:_OPENING_CHARACTERS] for said in [source.task, *user_words(source)[:4]])
    words = {word for word in content_words(asked) if not re.search(r"\d", word)}
    # A bare label, or the greeting that opens an unread conversation, says nothing of what happened.
    return set() if not source.turns and word_count(words) < (4 if source.unread else 2) else words


def _similar(one: set[str], other: set[str]) -> bool:
    return bool(one) and 2 * len(one & other) >= _MIN_SIMILARITY * (len(one) + len(other))


def source_ids(sources: Iterable[SourceEpisode]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(source.id for source in sources))


def source_input(source: SourceEpisode) -> dict[str, str]:
    """Serialize a source for a suggested fix. An empty quote clears one, where omitting it would keep it."""
    return {"episode": source.id, "stance": str(source.stance), "quote": source.quote or ""}
