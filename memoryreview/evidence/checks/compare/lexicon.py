"""The English and Chinese vocabulary. `words/lexicon.toml` holds it, and describes each list."""

from memoryreview.evidence.checks.words import load_words

_LISTS = load_words("lexicon")

MEANINGS: str = _LISTS["meanings"]
VALUES: str = _LISTS["values"]
FILLERS: str = _LISTS["fillers"]
WHOLE_WORDS: str = _LISTS["whole_words"]
LIGHT: str = _LISTS["light"]
GRADED: str = _LISTS["graded"]
RELATIVES: str = _LISTS["relatives"]
REGIONS: str = _LISTS["regions"]
VAGUE: str = _LISTS["vague"]
GRAMMAR: dict[str, str] = _LISTS["grammar"]
UNITS: dict[tuple[str, float], str] = {(u["measures"], u["size"]): u["names"] for u in _LISTS["units"]}
NUMBER_WORDS: dict[str, int] = _LISTS["number_words"]
CHINESE_DIGITS: dict[str, int] = _LISTS["chinese_digits"]
CHINESE_POWERS: dict[str, int] = _LISTS["chinese_powers"]
