"""Tells the texts that the rules can read, in English or Chinese, from those in other languages."""

import regex

from memoryreview.lib.text.languages import ENGLISH, language_of

_LATIN_WORD = regex.compile(r"\p{Latin}+")
_OTHER_LETTER = regex.compile(r"[\p{L}--[\p{Latin}\p{Han}]]", regex.V1)
_HAN = regex.compile(r"\p{Han}")
# Japanese shares its Han characters with Chinese, but not its endings and particles.
_HIRAGANA = regex.compile(r"\p{Hiragana}")
_CODE = regex.compile(r"`[^`\n]{1,200}`")
_MAX_READ = 1000
# A name or a symbol in another script does not change a text's language.
_MAX_OTHER_SHARE = 0.2
GERMAN, OTHER_SCRIPT = "de", "other"


def is_foreign(text: str) -> bool:
    """Return whether the text is in neither English nor Chinese. This may load a model, so ask it last."""
    return language(text) != ENGLISH


def language(text: str) -> str:
    """Return the code of a language in Latin letters, or `OTHER_SCRIPT`. Chinese counts as English."""
    start = _CODE.sub(" ", text[:_MAX_READ]).lower()
    han = len(_HAN.findall(start))
    if len(_OTHER_LETTER.findall(start)) > _MAX_OTHER_SHARE * len(start):
        return OTHER_SCRIPT
    if han:
        return OTHER_SCRIPT if len(_HIRAGANA.findall(start)) > _MAX_OTHER_SHARE * han else ENGLISH
    return language_of(_LATIN_WORD.findall(start))
