"""Whether a source's quote is really there, and who said it."""

import re
import unicodedata

from memoryreview.evidence.checks.context import Evidence
from memoryreview.evidence.checks.reading.patterns import HAN

_QUOTE_MARKS = re.compile("[\"'`‘’“”„«»「」『』＂＇]")
_SPACE_BY_HAN = re.compile(f" (?=[{HAN}，。！？；：、])|(?<=[{HAN}，。！？；：、]) ")
_OMISSION = re.compile(r"\.{3,}|…+|\n")
_SPEAKER = re.compile(r"^\s{0,4}(?:user|customer|assistant|agent|tool|用户|客户|助手)\s?[:：]", re.I)
_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})|\\[nrt]")
_NOT_WORDING = re.compile(r"[^\w.]+|(?<!\d)\.|\.(?!\d)")


def said_by_user(source: Evidence) -> bool:
    """Its quote occurs in a user's turn, or in the task when there are no turns.

    Unattended approval rests on this, so it forgives only case, spacing and quote marks.
    """
    quote = _spelling(source.quote or "")
    if source.unread or not any(character.isalnum() for character in quote):
        return False
    return any(_holds_words(_spelling(said), quote) for said in user_words(source))


def user_words(source: Evidence) -> list[str]:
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
