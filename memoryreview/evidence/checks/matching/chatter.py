"""Recognises what a program says about itself, by its shape rather than its words."""

import re

from memoryreview.evidence.checks.base import CheckContext
from memoryreview.evidence.checks.matching.patterns import load_phrases
from memoryreview.evidence.checks.matching.sources import quote_occurs
from memoryreview.evidence.checks.matching.stopwords import concrete_words, word_count

# A constant such as NO_REPLY, a bracketed label or a tag. It stands alone, and opens no sentence.
_SIGNAL = re.compile(
    r"(?:[A-Z][A-Z\d]{0,30}(?:_[A-Z\d]{1,30}){1,5}|[A-Z]{2,12}|\[[\w -]{1,30}\]|</?[\w|-]{1,30} ?/?>"
    r"|\([\w ]{1,30}\))(?:\W*$|\s*[-–—:.,!|]\s|\n)"
)
_LOG_LINE = re.compile(
    r"\W?(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d\S{0,12} "
    r"|\W?(?:DEBUG|INFO|TRACE)\b\W|Traceback \(most recent call last\)"
)
_JSON = re.compile(r'\{\s*(?:".*)?\}|\[\s*(?:\{.*)?\]', re.DOTALL)
_PHRASES = load_phrases("low_value")
# Fewer words than this may be in a system prompt by chance.
_MIN_COPIED_WORDS = 3


def chatter(context: CheckContext) -> str | None:
    """Return what kind of chatter the whole text looks like, as a phrase for a message, or None."""
    text = (context.content.text or "").strip()
    # Words or numbers after a constant may say what it is for.
    if (signal := _SIGNAL.match(text)) and not concrete_words(text[signal.end() :]):
        return "a program's status signal"
    if _LOG_LINE.match(text) or (_JSON.fullmatch(text) and not context.subject):
        return "a program's raw output"
    if _PHRASES["clock"].match(text):
        return "a reading of the clock"
    if _PHRASES["about_itself"].match(text) or _copies_system_prompt(context, text):
        return "part of the agent's own prompt"
    return None


def _copies_system_prompt(context: CheckContext, text: str) -> bool:
    prompts = {
        turn.text for source in context.supporting for turn in source.turns if turn.speaker == "system"
    }
    if not prompts or word_count(concrete_words(text)) < _MIN_COPIED_WORDS:
        return False
    return any(quote_occurs(text, prompt) for prompt in prompts)
