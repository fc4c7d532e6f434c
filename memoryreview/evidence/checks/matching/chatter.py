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
_TIME = r"\d\d:\d\d:\d\d\S{0,12}"
_LEVEL = "(?:TRACE|DEBUG|INFO|WARN|ERROR|FATAL)"
# A plain label, as in "NOTE: do not guess", introduces what follows.
_LABEL = re.compile(r"[A-Z]+: *\w")
_SYSTEM_TAG = re.compile(r"<(system[\w-]{0,30})>.*</\1>", re.DOTALL)
_LOG_LINE = re.compile(
    rf"\W?\d{{4}}-\d\d-\d\d[T ]{_TIME} |\W?{_TIME} (?![a-z]+ )|\[{_LEVEL}\] |{_LEVEL} +\[?\d\d(?:\d\d-|:)"
    r"|(?:DEBUG|INFO|TRACE)(?::| [-|] |  )|Traceback \(most recent call last\)"
    r"|HTTP/[\d.]{1,3} \d{3}[ A-Za-z]{0,25}$"
    r"|level=\w+ \w+=|(?:null|undefined)$"
)
_JSON = re.compile(r'\{\s*(?:".*)?\}|\[\s*(?:\{.*)?\]', re.DOTALL)
_PHRASES = load_phrases("low_value")
# Fewer words than this may be in a system prompt by chance.
_MIN_COPIED_WORDS = 3


def chatter(context: CheckContext) -> str | None:
    """Return what kind of chatter the whole text looks like, as a phrase for a message, or None."""
    text = (context.content.text or "").strip()
    if _is_a_signal(text):
        return "a program's status signal"
    # A rule or a reason may open with the log line that it is about.
    logged = _LOG_LINE.match(text) and not _PHRASES["lasting"].search(text)
    if logged or (_JSON.fullmatch(text) and not context.subject):
        return "a program's raw output"
    if _PHRASES["clock"].match(text):
        return "a reading of the clock"
    if (
        _PHRASES["about_itself"].match(text)
        or _SYSTEM_TAG.fullmatch(text)
        or _copies_system_prompt(context, text)
    ):
        return "part of the agent's own prompt"
    return None


def _is_a_signal(text: str) -> bool:
    # Markdown and repetition add nothing to a signal.
    bare = " ".join(dict.fromkeys(text.strip('*`"').split(" ")))
    signal = _SIGNAL.match(bare)
    # Words or numbers after a constant may say what it is for.
    return bool(signal and not _LABEL.match(bare) and not concrete_words(bare[signal.end() :]))


def _copies_system_prompt(context: CheckContext, text: str) -> bool:
    prompts = {
        turn.text for source in context.supporting for turn in source.turns if turn.speaker == "system"
    }
    if not prompts or word_count(concrete_words(text)) < _MIN_COPIED_WORDS:
        return False
    return any(quote_occurs(text, prompt) for prompt in prompts)
