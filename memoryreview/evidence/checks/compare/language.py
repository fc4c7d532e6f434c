"""Tells the texts that the rules can read, in English or Chinese, from those in other languages."""

import regex

from memoryreview.lib.text.languages import ENGLISH, language_of

_LATIN_WORD = regex.compile(r"\p{Latin}+")
_OTHER_LETTER = regex.compile(r"[\p{L}--[\p{Latin}\p{Han}]]", regex.V1)
_HAN = regex.compile(r"\p{Han}")
_MAX_READ = 1000
# A name or a symbol in another script does not change a text's language.
_MAX_OTHER_SHARE = 0.2


def is_foreign(text: str) -> bool:
    """Return whether the text is in neither English nor Chinese. This may load a model, so ask it last."""
    start = text[:_MAX_READ].lower()
    if len(_OTHER_LETTER.findall(start)) > _MAX_OTHER_SHARE * len(start):
        return True
    return not _HAN.search(start) and language_of(_LATIN_WORD.findall(start)) != ENGLISH
