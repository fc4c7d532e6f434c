"""Splits English and Chinese text into words, each with a normalized meaning and a position."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from memoryreview.evidence.checks.compare import lexicon
from memoryreview.lib.text.terms import fold, stem


class Sense(NamedTuple):
    """The meaning of a word. Synonyms share a `key`."""

    # "word", "name", "value", "number", "filler", "comma", "stop", or a part in `lexicon.GRAMMAR`.
    kind: str
    key: str = ""
    # It means the opposite of its key, as "hate" does of "like".
    opposite: bool = False
    # What a value or a number measures.
    group: str = ""
    weight: float = 1.0


class Word(NamedTuple):
    """A `Sense` and its position in the text."""

    kind: str
    key: str
    opposite: bool
    group: str
    weight: float
    start: int
    end: int


CONTENT = frozenset({"word", "name", "value", "number"})
_HAN = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\u0e00-\u0eff"
_LETTER = rf"[^\W{_HAN}]"
_UNITS = {name: unit for unit, names in lexicon.UNITS.items() for name in names.split()}
_FILLER = Sense("filler")
_COMPARATIVE = re.compile("(?:er|en|ened)$")
_GRADED = {word.replace("y", "i").removesuffix("e"): word for word in lexicon.GRADED.split()}
_UN_PREFIXED = re.compile("un(?!der|i[tfv]|un)[a-z]{2,20}(?:able|ed|paid|known|sent)|unpaid")
_IDENTIFIER = re.compile(r"[_./@\d]|[a-z][A-Z]|^--")

# "Stop the worker" is an action, where "stop sending" is a negation.
_HALTS = re.compile(r"stop (?:the|an?|all) ", re.IGNORECASE)
_LETTERS = re.compile(r"\w+")
# "Or more" is a bound only this soon after a number, as in "8 guests or more".
_BOUND_REACH = 12
# In capitals these are names, and not the small words that they spell.
_ACRONYMS = ("GET", "US", "IT")


def _senses() -> dict[str, Sense]:
    whole = f"{lexicon.WHOLE_WORDS} {lexicon.VAGUE} {lexicon.RELATIVES} {lexicon.LIGHT}".split()
    senses = {word: Sense("word", word) for word in whole if not word.isascii()}
    for line in lexicon.MEANINGS.strip().splitlines():
        key = line.split()[0]
        for side, names in enumerate(line.split("|")):
            senses |= {name: Sense("word", key, bool(side)) for name in names.split()}
    for line in lexicon.VALUES.strip().splitlines():
        for value in line.split():
            sense = Sense("value", value.split("/")[0], group=line.split()[0])
            senses |= dict.fromkeys(value.split("/"), sense)
    return {form: sense for name, sense in senses.items() for form in _forms(name)}


def _forms(name: str) -> list[str]:
    """Return the inflections of a phrase. A single word needs none, because it is matched by its stem."""
    head, _, rest = name.partition("_")
    if not rest:
        return [name]
    heads = (head, f"{head}s", f"{head.removesuffix('e')}ed", f"{head.removesuffix('e')}ing")
    return [f"{each} {rest.replace('_', ' ')}" for each in heads] + [f"{name.replace('_', ' ')}s"]


_SENSES = _senses()
_STEMMED = {stem(name): sense for name, sense in reversed(_SENSES.items()) if name.isascii()}
_STEMMED |= {
    stem(name): _SENSES[sense.key] for name, sense in _STEMMED.items() if sense.key in ("phone", "email")
}
_EXACT = (
    _SENSES
    | {name.replace("_", " "): _FILLER for name in lexicon.FILLERS.split()}
    | {n.replace("_", " "): Sense(part) for part, names in lexicon.GRAMMAR.items() for n in names.split()}
)


def _alternation(names: list[str]) -> str:
    """Return a pattern for the longest of the names. It branches on the first character for speed."""
    endings: dict[str, list[str]] = {}
    for name in sorted(names, key=len, reverse=True):
        endings.setdefault(name[0], []).append(re.escape(name[1:]))
    return "|".join(f"{re.escape(first)}(?:{'|'.join(rest)})" for first, rest in endings.items())


_LATIN_UNIT = (
    rf"(?:{_alternation([name for name in _UNITS if name.isascii() and name[0].isalpha()])})(?!{_LETTER})"
)
_HAN_UNIT = _alternation([name for name in _UNITS if not name.isascii() and name.isalpha()])
_TOKENS = re.compile(
    rf"""(?P<marker>^[ \t]{{0,8}}(?:\d{{1,3}}[.)、](?!\d)|\[[\w-]{{1,30}}\])
        |</?[a-z_]{{1,30}}>|\\[a-z]{{1,20}})
    |(?P<number>(?P<sign>[$€£¥￥])?
        (?P<digits>\d{{1,20}}(?:,\d{{3}}(?!\d)|[.:/-]\d{{1,6}}){{0,6}}
            |(?:{_alternation(list(lexicon.NUMBER_WORDS))})\b|an?(?=\ (?:hour|week|minute)\b))
        (?P<thousands>k\b|[万千])?(?:[ -]?(?P<unit>[%％]|{_LATIN_UNIT}|{_HAN_UNIT}))?)
    |(?P<bound>(?:(?:or|and)\ (?:(?P<under>less|fewer|under|below|lower|younger|shorter|smaller)
        |more|over|above|up|higher|older|longer|larger|greater)\b(?!\ (?:than|the|to|an?)\b)
        |(?<=\d)\+(?!\ ?\d)))
    |(?P<latin>(?:{_alternation([name for name in _EXACT if " " in name or "-" in name])})\b
        |(?:--)?{_LETTER}{{1,60}}(?:(?:['’./@]|(?<=\be)-|-(?=\d)){_LETTER}{{1,60}}){{0,8}})
    |(?P<numeral>(?P<figures>[零一二三四五六七八九两十百千万]{{1,8}}|半)(?P<measure>{_HAN_UNIT}))
    |(?P<han>(?=[{_HAN}])(?:{_alternation([name for name in _EXACT if not name.isascii()])}|.))
    |(?P<stop>[;!?。；！？\n]|\.(?!\w))
    |(?P<comma>[,:，：()（）—])""",
    re.VERBOSE | re.IGNORECASE | re.MULTILINE,
)


def tokenize(text: str) -> Iterator[Word]:
    opening = True
    cased, line_end, number_end = True, -1, -_BOUND_REACH
    for match in _TOKENS.finditer(text):
        kind = match.lastgroup or ""
        if kind == "marker":
            continue
        if match.start() > line_end:
            line_end = found if (found := text.find("\n", match.start())) >= 0 else len(text)
            cased = not _is_heading(text[match.start() : line_end])
        if kind == "latin" and _HALTS.match(text, match.start()):
            sense = Sense("word", "stop")
        elif kind in ("latin", "han"):
            sense = sense_of(match[0], opening or not cased)
        elif kind in ("number", "numeral"):
            sense = _number(match) if kind == "number" else _numeral(match)
            number_end = match.end()
        elif kind == "bound":
            if match.start() - number_end >= _BOUND_REACH:
                yield from _each_word(match)
                continue
            sense = Sense("word", "over", bool(match["under"]))
        else:
            sense = Sense(kind)
        opening = kind == "stop" or match[0] in ":(（"
        yield Word(*sense, *match.span())


def _each_word(match: re.Match[str]) -> Iterator[Word]:
    for word in _LETTERS.finditer(match.string, *match.span()):
        yield Word(*sense_of(word[0]), *word.span())


def _is_heading(line: str) -> bool:
    """Return whether the line is a heading or all in capitals, where a capital does not indicate a name."""
    if line.isupper() and line.isascii():
        return True
    return line.rstrip().endswith(":") and not any(len(word) > 4 and word.islower() for word in line.split())


@lru_cache(maxsize=20_000)
def sense_of(written: str, opening: bool = True) -> Sense:
    """Look a word up. `opening` says that it starts a sentence, so its capital does not indicate a name."""
    word = fold(written).replace("’", "'")
    if written in _ACRONYMS and not opening:
        return Sense("name", word)
    if known := _EXACT.get(word):
        return known
    if word.endswith("n't") or word == "dont":
        return Sense("not")
    word = word.partition("'")[0]
    if len(word) <= 1:
        # Most words of a script without spaces are two characters long.
        return _FILLER if word.isascii() else Sense("word", word, weight=0.5)
    if known := _EXACT.get(word) or _STEMMED.get(stem(word)):
        return known
    if _UN_PREFIXED.fullmatch(word):
        done = sense_of(word[2:])
        return done._replace(opposite=not done.opposite)
    if (base := _COMPARATIVE.sub("", word)) in _GRADED:
        return _EXACT[_GRADED[base]]
    if _IDENTIFIER.search(written):
        return Sense("name", word)
    named = written[0].isupper() and (not opening or written.endswith(("'s", "’s")))
    return Sense("name" if named else "word", stem(word))


def _number(match: re.Match[str]) -> Sense:
    digits, unit = fold(match["digits"]).replace(",", ""), (match["sign"] or match["unit"] or "").lower()
    if digits == "one" and not unit:
        return _FILLER
    if ":" in digits:
        digits, unit = digits.removesuffix(":00").replace(":", "."), "am"
    try:
        amount = float((lexicon.NUMBER_WORDS | {"a": 1, "an": 1}).get(digits, digits))
    except ValueError:
        return Sense("number", f"#{digits}", group="code")
    if not unit and "." in digits:
        # As versions, 3.1 and 3.10 differ.
        return Sense("number", f"#{digits}")
    return _quantity(
        amount * (lexicon.CHINESE_POWERS.get(match["thousands"], 1000) if match["thousands"] else 1), unit
    )


def _numeral(match: re.Match[str]) -> Sense:
    figures, unit = match["figures"], match["measure"]
    # 一 with a measure word is the article, and 一点 is "a little".
    if figures == "一" and (unit == "点" or not _UNITS[unit][0]):
        return _FILLER
    total = digit = 0
    for figure in figures.replace("半", ""):
        if figure == "万":
            total, digit = (total + digit) * 10000, 0
        elif figure in lexicon.CHINESE_POWERS:
            total, digit = total + (digit or 1) * lexicon.CHINESE_POWERS[figure], 0
        else:
            digit = lexicon.CHINESE_DIGITS[figure]
    return _quantity(0.5 if figures == "半" else total + digit, unit)


def _quantity(amount: float, unit: str) -> Sense:
    group, size = _UNITS.get(unit, ("", 1))
    amount = amount % 12 if group == "clock" else amount * size
    return Sense("number", f"#{amount:.12g}", group=group)


def keys_of(names: str) -> frozenset[str]:
    """Return the keys by which these space-separated words are compared."""
    return frozenset(sense_of(name).key for name in names.split()) - {""}
