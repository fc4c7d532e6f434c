"""Puts into words what several recoveries from one tool error have in common."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple, TypeVar

from django.utils.text import get_text_list

from memoryreview.learning.patterns.examples import general_error, is_widespread, looks_personal
from memoryreview.learning.patterns.masking import MaskedLine
from memoryreview.learning.patterns.recoveries import COMMAND, Change, Recovery
from memoryreview.learning.patterns.tool_errors import ErrorDetails
from memoryreview.lib.text.conversation import as_text
from memoryreview.lib.text.terms import terms
from memoryreview.lib.text.tool_calls import Scalar
from memoryreview.models import Occurrence

T = TypeVar("T", bound=Hashable)

_MAX_PATHS, _MAX_LITERAL, _MAX_COMMAND_WORDS = 3, 60, 8
_DIFFERENT = "choose a different "
_BYPASS = re.compile(
    r"\b(?:force|override|overwrite|bypass|skip|ignore|disable|insecure|unsafe|dangerous\w*"
    r"|no.(?:verify|check)|sudo|chmod|hard|break)\b|(?<!\S)-(?:f|rf|k)\b",
    re.IGNORECASE,
)
_WORD = re.compile(r"[^\W\d_]+")


@dataclass(frozen=True)
class Fix:
    # Imperative clauses, such as "multiply `amount` by 100".
    clauses: tuple[str, ...]
    # True if it holds for every call, as a format does. False if it is what to do once the call is refused.
    always: bool
    paths: tuple[str, ...] = ()

    @property
    def lifts_a_safeguard(self) -> bool:
        """Whether it gets past the error by forcing or skipping the check that raised it."""
        named = " ".join(re.findall("`([^`]+)`", " ".join(self.clauses)))
        return bool(_BYPASS.search(re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", named)))

    def __str__(self) -> str:
        return str(get_text_list([*self.clauses], "and"))


class _Sample(NamedTuple):
    """One argument's change in one episode."""

    occurrence: Occurrence
    change: Change

    @property
    def pair(self) -> tuple[Scalar, Scalar]:
        """The first value that differs, before and after."""
        pairs = zip(self.change.before, self.change.after, strict=False)
        return next((pair for pair in pairs if pair[0] != pair[1]), (None, None))


def common_fix(examples: Sequence[Occurrence]) -> Fix | None:
    """Return what most of the recoveries did, or None if they have nothing in common."""
    recoveries = {each: recovery for each in examples if (recovery := ErrorDetails.of(each).recovery)}
    by_path = defaultdict(list)
    for occurrence, recovery in recoveries.items():
        for change in recovery.changes:
            by_path[change.path].append(_Sample(occurrence, change))
    usual = {path: samples for path, samples in by_path.items() if 2 * len(samples) >= len(recoveries)}
    # A retry often changes more than it had to. If the error points at some arguments, only those count.
    usual = {path: samples for path, samples in usual.items() if _most(samples, _error_points_at)} or {
        path: samples for path, samples in usual.items() if 2 * len(samples) > len(recoveries)
    }
    if not usual:
        return _without_changes({each: r for each, r in recoveries.items() if not r.changes}, len(recoveries))
    if COMMAND in usual:
        return _command_fix(usual[COMMAND])
    paths = sorted(usual, key=lambda path: -len(usual[path]))[:_MAX_PATHS]
    formats = [clause for path in paths if (clause := _first_match(_FORMAT_RULES, path, usual[path]))]
    if formats:
        return Fix(tuple(formats), always=True, paths=tuple(paths))
    clauses = [clause for path in paths if (clause := _first_match(_CHOICE_RULES, path, usual[path]))]
    if len(clauses) > 1 and all(each.startswith(_DIFFERENT) for each in clauses):
        clauses = [_DIFFERENT + str(get_text_list([each.removeprefix(_DIFFERENT) for each in clauses], "or"))]
    asked = ["ask the user"] if _most(recoveries.values(), lambda each: each.asked_user) else []
    return Fix((*asked, *clauses), always=False, paths=tuple(paths)) if clauses else None


Item = TypeVar("Item")


def _most(items: Iterable[Item], value_of: Callable[[Item], T | None]) -> T | None:
    """Return the value that more than half of the items have, if there is one."""
    counts = Counter(map(value_of, items))
    return next((value for value, count in counts.items() if 2 * count > counts.total()), None)


def _error_points_at(sample: _Sample) -> bool:
    """Return whether the error shares a word with the argument's name, or with the value that failed."""
    name = sample.change.path.rpartition(".")[2]
    words = set(terms(f"{name} {as_text(sample.pair[0])[:_MAX_LITERAL]}")) - {"id"}
    return not words.isdisjoint(terms(sample.occurrence.text))


def _without_changes(recoveries: dict[Occurrence, Recovery], total: int) -> Fix | None:
    """Describe recoveries that repeated the same call, perhaps after another."""
    if 2 * len(recoveries) <= total:
        return None
    if _most(recoveries.values(), lambda r: not (r.tools_between or r.commands_between or r.asked_user)):
        return Fix(("try it once more, unchanged",), always=False)
    if not next(iter(recoveries)).details["in_shell"]:
        tool = _most(recoveries.values(), lambda each: each.tools_between[-1] if each.tools_between else None)
        return Fix((f"call `{tool}` first",), always=True) if tool else None
    # If another tool was used too, the fix was probably an edit to the code, which teaches nothing general.
    commands = {
        each: recovery.commands_between[-1].split()
        for each, recovery in recoveries.items()
        if recovery.commands_between and not recovery.tools_between
    }
    program = _most(recoveries, lambda each: commands[each][0] if each in commands else None)
    alike = {each: words for each, words in commands.items() if words[0] == program}
    shared_start = takewhile(lambda column: len(set(column)) == 1, zip(*alike.values(), strict=False))
    words = _command_words([column[0] for column in shared_start], alike)
    return Fix((f"run `{words}` first",), always=False) if words else None


def _command_fix(samples: list[_Sample]) -> Fix | None:
    def usual_words(side: Callable[[Change], list[Scalar]]) -> str:
        holders = defaultdict(list)
        for sample in samples:
            for word in dict.fromkeys(map(as_text, side(sample.change))):
                holders[word].append(sample.occurrence)
        usual = (
            _command_words([word], each) for word, each in holders.items() if 2 * len(each) > len(samples)
        )
        return " ".join(filter(None, usual))

    removed, added = usual_words(lambda change: change.before), usual_words(lambda change: change.after)
    if removed and added:
        return Fix((f"use `{added}` instead of `{removed}`",), always=True)
    # One word for another that varies, such as a file's name, is no rule.
    if added and not _most(samples, lambda sample: bool(sample.change.before)):
        return Fix((f"run it with `{added}`",), always=True)
    if removed and not _most(samples, lambda sample: bool(sample.change.after)):
        return Fix((f"leave out `{removed}`",), always=True)
    return None


def _command_words(words: Sequence[str], holders: Iterable[Occurrence]) -> str:
    """Join the words, unless they could be someone's data, a whole script, or a position such as "12:40"."""
    text, holders = " ".join(words), list(holders)
    is_general = is_widespread(holders) or not any(each.subject for each in holders)
    is_short = len(words) <= _MAX_COMMAND_WORDS
    return text if is_general and is_short and _WORD.search(text) and not looks_personal(text) else ""


# Each rule takes an argument's name and its changes, and returns a clause if it explains most of them.
Rule = Callable[[str, list[_Sample]], str | None]


def _first_match(rules: Sequence[Rule], path: str, samples: list[_Sample]) -> str | None:
    return next(filter(None, (rule(f"`{path}`", samples) for rule in rules)), None)


def _added_or_removed(name: str, samples: list[_Sample]) -> str | None:
    if _most(samples, lambda sample: not sample.change.after):
        return f"leave out {name}"
    if _most(samples, lambda sample: not sample.change.before):
        return _constant(name, samples) or _looked_up(name, samples) or f"include {name}"
    return None


def _scaled(name: str, samples: list[_Sample]) -> str | None:
    """A change of unit, such as euros to cents or hours to seconds."""

    def factor(sample: _Sample) -> float | None:
        before, after = map(_number, sample.pair)
        return float(f"{after / before:.4g}") if before and after else None

    ratio = _most(samples, factor)
    if not ratio or (size := round(max(ratio, 1 / ratio))) not in (10, 24, 60, 100, 1000, 1024, 3600, 10**6):
        return None
    shown = [each.pair for each in samples if factor(each) == ratio and not each.occurrence.subject]
    examples = list(dict.fromkeys(f"{before} becomes {after}" for before, after in shown))[:2]
    clause = f"{'multiply' if ratio > 1 else 'divide'} {name} by {size}"
    return f"{clause} ({', and '.join(examples)})" if examples else clause


def _converted(name: str, samples: list[_Sample]) -> str | None:
    def conversion(sample: _Sample) -> str | None:
        before, after = sample.pair
        if isinstance(before, str) != isinstance(after, str):
            same = as_text(before).casefold() == as_text(after).casefold()
            return (
                ("in quotes, as a string" if isinstance(after, str) else "without quotes") if same else None
            )
        if not isinstance(before, str):
            return None
        return {before.upper(): "in upper case", before.lower(): "in lower case"}.get(as_text(after))

    return f"write {name} {how}" if (how := _most(samples, conversion)) else None


def _reformatted(name: str, samples: list[_Sample]) -> str | None:
    """The same digits or letters in another form, such as a date in another order."""

    def keeps_content(sample: _Sample) -> bool:
        before, after = (as_text(value).casefold() for value in sample.pair)
        digits = [Counter(re.findall("[1-9]", text)) for text in (before, after)]
        if digits[0].total() >= 2 and (digits[0] <= digits[1] or digits[1] <= digits[0]):
            return digits[1].total() >= 2
        letters = ["".join(_WORD.findall(text)) for text in (before, after)]
        return (
            not digits[0] and min(map(len, letters)) >= 2 and min(letters, key=len) in max(letters, key=len)
        )

    shapes = _shapes(samples)
    return (
        f"write {name} like {shapes[1]}, not {shapes[0]}"
        if shapes and _most(samples, keeps_content)
        else None
    )


def _required_by_error(name: str, samples: list[_Sample]) -> str | None:
    """The error states the rule, as in "country must be a two-letter code, got 'Japan'"."""
    argument = re.escape(samples[0].change.path.rpartition(".")[2])
    error = general_error([each.occurrence for each in samples])
    stated = re.search(
        rf"\b{argument}\W? (?:must|should) be (.+?)(?:[,;]? (?:got|but)\b|[,;] not\b|\. |\.?$)", error, re.I
    )
    # With a placeholder, it depends on the call, as in "must be under <number>".
    is_general = stated and "<" not in stated[1] and len(stated[1]) <= _MAX_LITERAL
    return f"{name} must be {stated[1]}" if stated and is_general else None


def _word_replaced(name: str, samples: list[_Sample]) -> str | None:
    """The error names a word of a text, such as a column in a query, and the same other word then works."""
    swap = _most(samples, lambda sample: sample.change.swap)
    holders = [each.occurrence for each in samples if each.change.swap == swap]
    if (
        not swap
        or swap[0] not in holders[0].text
        or not is_widespread(holders)
        or looks_personal(" ".join(swap))
    ):
        return None
    return f"write `{swap[1]}` instead of `{swap[0]}` in {name}"


def _looked_up(name: str, samples: list[_Sample]) -> str | None:
    is_text = _most(samples, lambda sample: any(isinstance(value, str) for value in sample.change.after))
    tool = _most(samples, lambda sample: sample.change.found_in)
    return f"call `{tool}` first, and take {name} from its result" if tool and is_text else None


def _constant(name: str, samples: list[_Sample]) -> str | None:
    value = _most(samples, lambda sample: as_text(sample.change.after[0]) if sample.change.after else None)
    holders = [each.occurrence for each in samples if list(map(as_text, each.change.after)) == [value]]
    if not value or len(value) > _MAX_LITERAL or looks_personal(value) or not is_widespread(holders):
        return None
    return f"set {name} to `{value}`"


def _words_before_new_value(sample: _Sample) -> str | None:
    """If the error itself gave the value that then worked, or its sum, return the words before it."""
    line = MaskedLine(sample.occurrence.text, sample.occurrence.details["spans"])
    total = sum(_number(value) or 0 for value in sample.change.after)
    for words, value in zip(line.fixed_parts, line.values, strict=False):
        if sample.change.after == [value] or (
            total and math.isclose(total, _number(value.strip("$€£¥")) or 0)
        ):
            return re.split("[,.;] ", words)[-1].strip(" :'\"")
    return None


def _must_add_up(name: str, samples: list[_Sample]) -> str | None:
    """A list whose sum had to equal a figure, as in "the total is 305". A limit need not be reached."""
    figure = re.fullmatch(r"(?:the )?(.+) is", _most(samples, _words_before_new_value) or "")
    if not figure or "[]" not in name or re.search("limit|max|min|most|exceed", samples[0].occurrence.text):
        return None
    return f"make the {name} values add up to the {figure[1]}"


def _named_in_error(name: str, samples: list[_Sample]) -> str | None:
    if not (words := _most(samples, _words_before_new_value)):
        return None
    verb = f"make the {name} values add up to" if "[]" in name else f"set {name} to"
    return f"{verb} what the error gives after “{words}”"


def _other_kind(name: str, samples: list[_Sample]) -> str | None:
    """An id with another prefix, such as a card's in place of a voucher's."""
    if not (shapes := _shapes(samples)) or not all(re.search("[^\\W_NXx]{2}", shape) for shape in shapes):
        return None
    return f"give {name} a value like {shapes[1]} instead of one like {shapes[0]}"


def _other_value(name: str, samples: list[_Sample]) -> str | None:
    def direction(sample: _Sample) -> str | None:
        before, after = map(_number, sample.pair)
        return None if before is None or after is None else "smaller" if after < before else "larger"

    # Reworded text or another file, as in a search or an edit, has no rule that these can state.
    if _most(
        samples, lambda sample: any(_is_prose(text) or "/" in text for text in map(as_text, sample.pair))
    ):
        return None
    if len(samples) == 1 and not _error_points_at(samples[0]):
        return None
    return f"choose a {_most(samples, direction) or 'different'} {name}"


_FORMAT_RULES: tuple[Rule, ...] = (
    _added_or_removed,
    _scaled,
    _converted,
    _must_add_up,
    _word_replaced,
    _looked_up,
    _required_by_error,
    _reformatted,
)
_CHOICE_RULES: tuple[Rule, ...] = (_named_in_error, _constant, _other_kind, _other_value)


def _number(value: Scalar) -> float | None:
    if isinstance(value, str):
        return float(value) if re.fullmatch(r"-?\d{1,15}(?:\.\d{1,9})?", value) else None
    return None if value is None or isinstance(value, bool) else value


def _shapes(samples: list[_Sample]) -> tuple[str, str] | None:
    """Return the usual shape of the value before and after, if they differ."""
    texts = [each for each in samples if isinstance(new := each.pair[1], str) and not _is_prose(new)]
    holders = defaultdict(list)
    for sample in texts:
        for word in {word for value in sample.pair for word in _WORD.findall(as_text(value))}:
            holders[word].append(sample.occurrence)
    general = {word for word, occurrences in holders.items() if is_widespread(occurrences)}
    after = _most(texts, lambda sample: _shape(as_text(sample.pair[1]), general))
    befores = Counter(_shape(as_text(sample.pair[0]), general) for sample in texts)
    before = befores.most_common(1)[0][0] if befores else None
    if 2 * len(texts) <= len(samples) or not (before and after):
        return None
    if len(after) > _MAX_LITERAL or _outline(before) == _outline(after):
        return None
    return f"`{before[:_MAX_LITERAL]}`", f"`{after}`"


def _is_prose(value: str) -> bool:
    return " " in value and len(_WORD.findall(value)) > 1


def _shape(value: str, general_words: set[str]) -> str:
    """Write N for each digit, and X or x for each letter of a word that is not a general one."""

    def hide(match: re.Match[str]) -> str:
        word = match[0]
        return word if word in general_words else "".join("X" if each.isupper() else "x" for each in word)

    return (
        re.sub(r"\d", "N", _WORD.sub(hide, value))
        .replace("NNNN-NN-NN", "YYYY-MM-DD")
        .replace("NN:NN:NN", "HH:MM:SS")
    )


def _outline(shape: str) -> str:
    """Ignore the lengths of hidden words, which say nothing about a format."""
    return re.sub(r"([Xx])\1+", r"\1", shape)
