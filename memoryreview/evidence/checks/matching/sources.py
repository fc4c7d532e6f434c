"""Whether a source's quote is really there, and who said it."""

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
_REPLY = 300
# Stemming is the slow step, so word overlap is judged on this much of each side at most.
_MOST_CHARACTERS = 200_000
# No check tells more than this many apart, and stopping here keeps the count linear in the sources.
BROAD = 3
_ALIKE = 0.8
_OPENING = 600


def said_by_user(source: SourceEpisode) -> bool:
    """Its quote occurs in a user's turn, or in the task when there are no turns.

    Unattended approval rests on this, so it forgives only case, spacing and quote marks.
    """
    quote = _spelling(source.quote or "")
    if source.unread or not any(character.isalnum() for character in quote):
        return False
    return any(_holds_words(_spelling(said), quote) for said in user_words(source))


def user_words(source: SourceEpisode) -> list[str]:
    if not source.turns:
        return [source.task]
    return [turn.text for turn in source.turns if turn.speaker == "user" and turn.kind == "speech"]


def occurs(quote: str, text: str) -> bool:
    """A miss blocks, so this also forgives punctuation, JSON escapes, a speaker's label and omissions."""
    if quote in text:
        return True
    wording, position = _wording(text), 0
    for piece in _OMISSION.split(quote):
        part = _wording(_SPEAKER.sub("", piece))
        if (start := wording.find(part, position)) < 0:
            return False
        position = start + len(part)
    return True


def _spelling(text: str) -> str:
    bare = _QUOTE_MARKS.sub("", unicodedata.normalize("NFC", text).casefold())
    return _SPACE_BY_HAN.sub("", " ".join(bare.split()))


def _holds_words(text: str, quote: str) -> bool:
    """ "I can" is not in "I cannot"."""
    padded_text, padded_quote = (re.sub(r"[a-z\d]+", "\0\\g<0>\0", each) for each in (text, quote))
    return padded_quote in padded_text


def _wording(text: str) -> str:
    unescaped = _ESCAPE.sub(lambda match: chr(int(match[1], 16)) if match[1] else " ", text)
    return _NOT_WORDING.sub("", unicodedata.normalize("NFKC", unescaped).casefold())


def sides(sources: tuple[SourceEpisode, ...]) -> tuple[str, str]:
    """What came first hand, and what the assistant said that no user then confirmed."""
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
    """Where the assistant put into its own words what a user had just said of themselves."""
    return "\n".join(
        reply.text[:_REPLY]
        for source in sources
        for turn, reply in pairwise(source.turns)
        if (turn.speaker, reply.speaker) == ("user", "assistant")
        and _ACKNOWLEDGES.match(reply.text)
        and _OF_ONESELF.search(turn.text[:_REPLY])
    )


def claim_words(material: CheckContext) -> set[str]:
    return content_words(material.content.text or "") - content_words(
        f"{material.subject or ''} prefers 偏好"
    )


def found_in(words: set[str], text: str) -> set[str]:
    return words if len(text) > _MOST_CHARACTERS else words & content_words(text)


def first_hand_share(material: CheckContext) -> float:
    words = claim_words(material)
    return word_count(found_in(words, sides(material.supporting)[0])) / (word_count(words) or 1)


def count_situations(sources: Iterable[SourceEpisode]) -> int:
    """The sources, with near-copies counted once, up to `BROAD`."""
    seen: list[set[str]] = []
    for source in {source.id: source for source in sources}.values():
        words = _situation(source)
        if not any(_alike(words, other) for other in seen):
            seen.append(words)
        if len(seen) == BROAD:
            break
    return len(seen)


def _situation(source: SourceEpisode) -> set[str]:
    asked = " ".join(said[:_OPENING] for said in [source.task, *user_words(source)[:4]])
    words = {word for word in content_words(asked) if not re.search(r"\d", word)}
    # A bare label, or the greeting that opens an unread conversation, says nothing of what happened.
    return set() if not source.turns and word_count(words) < (4 if source.unread else 2) else words


def _alike(one: set[str], other: set[str]) -> bool:
    return bool(one) and 2 * len(one & other) >= _ALIKE * (len(one) + len(other))


def source_ids(sources: Iterable[SourceEpisode]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(source.id for source in sources))


def as_input(source: SourceEpisode) -> dict[str, str]:
    """A source as a mend must spell it. An empty quote clears one, where leaving it out would keep it."""
    return {"episode": source.id, "stance": str(source.stance), "quote": source.quote or ""}
