"""Tells what users, tools and feedback said from what only the assistant said."""

from itertools import pairwise, zip_longest

from memoryreview.evidence.checks.context import CheckContext, Evidence
from memoryreview.evidence.checks.reading.lexicon import content_words, weight
from memoryreview.evidence.checks.reading.patterns import phrases
from memoryreview.lib.text.conversation import Turn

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


def sides(sources: tuple[Evidence, ...]) -> tuple[str, str]:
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


def acknowledgements(sources: tuple[Evidence, ...]) -> str:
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
    return weight(found_in(words, sides(material.supporting)[0])) / (weight(words) or 1)
