"""Turns promptfoo's tests into rows of cases. An assertion is understood, or else refused by its name."""

import csv
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

from memoryreview.ingest.formats.values import Json, as_list, as_object, dig, drop_empty
from memoryreview.ingest.records import LeftOut
from memoryreview.lib.errors import Invalid
from memoryreview.lib.text.conversation import as_text

EXPECTED = "__expected"
_METADATA = "__metadata:"

# What each assertion asks of the answer, in words for a judge.
_CRITERIA = {
    "equals": "is exactly {}",
    "contains": "contains {}",
    "contains-all": "contains all of {}",
    "contains-any": "contains at least one of {}",
    "starts-with": "starts with {}",
    "similar": "means the same as {}",
    "factuality": "agrees with the facts in {}",
    "model-graded-factuality": "agrees with the facts in {}",
    "llm-rubric": "meets this: {}",
    "model-graded-closedqa": "meets this: {}",
    "g-eval": "meets this: {}",
}
# The graders ignore letter case, so "icontains" is "contains".
_ALIASES = {"grade": "llm-rubric", "fn": "javascript", "eval": "javascript"} | {
    f"i{name}": name for name in _CRITERIA if name.startswith("contains")
}
# In a CSV cell, text that starts with none of promptfoo's names is the exact answer.
_OTHER_TYPES = (
    "javascript|python|ruby|webhook|regex|cost|latency|levenshtein|bleu|gleu|meteor|rouge-n|classifier|pi"
    "|moderation|guardrails|perplexity|perplexity-score|finish-reason|word-count|tool-call-f1|skill-used"
    "|(?:agent|search)-rubric|(?:answer|context|conversation)-relevance|context-(?:faithfulness|recall)"
    r"|(?:is|contains)-(?:html|json|sql|xml)|is-refusal|is-valid-[a-z-]+|trace-[a-z-]+|trajectory:[a-z-]+"
)
_TYPES = "|".join(["similar:(?:cosine|dot|euclidean)", *_CRITERIA, *_ALIASES, _OTHER_TYPES])
_CELL = re.compile(
    rf"(?P<type>(?:not-)?(?:{_TYPES}))"
    r"(?:\([\d.]+\))?(?::(?P<value>.*))?",
    re.DOTALL,
)
_VARIABLE = re.compile(r"\{\{\s*(\w+)\s*\}\}")
_NOT_LITERAL = re.compile(r"\A(?:file://|package:)|\{[{%]")


class Assertion(NamedTuple):
    type: str
    value: Any


class Test(NamedTuple):
    variables: Json
    assertions: list[Assertion]
    metadata: Json
    # Why its assertions cannot be read as they stand.
    obstacle: Invalid | None = None


def is_table(headers: Collection[str]) -> bool:
    return any(map(_is_expected, headers))


def _is_expected(header: str) -> bool:
    return header.lower().startswith(EXPECTED)


def is_test(record: Mapping[str, Any]) -> bool:
    return isinstance(record.get("vars"), dict) or isinstance(record.get("assert"), list) or is_table(record)


def unread(config: Json) -> Iterator[LeftOut]:
    """Count the parts of a configuration that shape its tests, but make no case."""
    yield LeftOut(
        "promptfoo's prompts (a case's task is only a test's variable)", len(as_list(config.get("prompts")))
    )
    yield LeftOut("promptfoo's scenarios", len(as_list(config.get("scenarios"))))


def parse(record: Json, config: Json) -> Test:
    """Read a CSV row, or a JSON test with the configuration that it is in."""
    if is_table(record):
        cells = [as_text(cell) for header, cell in record.items() if _is_expected(header) and cell]
        labels = {
            header.removeprefix(_METADATA).removeprefix("__").removesuffix("[]"): cell
            for header, cell in record.items()
            if header.startswith("__") and not _is_expected(header)
        }
        variables = {header: cell for header, cell in record.items() if not header.startswith("__")}
        return Test(variables, list(map(_from_cell, cells)), labels)
    defaults = as_object(config.get("defaultTest"))
    inherits = not dig(record, "options", "disableDefaultAsserts")
    tests = (defaults, record) if inherits else (record,)
    # An assertion with no weight is only measured, and never fails its test.
    listed = [
        each
        for test in tests
        for each in map(as_object, as_list(test.get("assert")))
        if each.get("weight") != 0
    ]
    obstacle = None
    if any(
        each.get("transform")
        for each in (*listed, *(as_object(t.get("options")) for t in (defaults, record)))
    ):
        obstacle = _refusal("transform", "it runs code")
    elif inherits and isinstance(config.get("defaultTest"), str):
        obstacle = _refusal("defaultTest", "it is in another file")
    elif len(listed) > 1 and (defaults | record).get("threshold") not in (None, 1):
        obstacle = _refusal("threshold", "it lets a test pass with only some of its assertions")
    return Test(
        as_object(defaults.get("vars")) | as_object(record.get("vars")),
        [Assertion(as_text(each.get("type") or next(iter(each), "")), each.get("value")) for each in listed],
        as_object(record.get("metadata")) | drop_empty({"description": record.get("description")}),
        obstacle,
    )


def _from_cell(cell: str) -> Assertion:
    if not (found := _CELL.fullmatch(cell.strip())):
        return Assertion("equals", cell)
    value = (found["value"] or "").strip()
    if found["type"].endswith(("-all", "-any")):
        phrases = next(csv.reader([" ".join(value.splitlines())], skipinitialspace=True, escapechar="\\"), [])
        return Assertion(found["type"], [each.strip() for each in phrases if each.strip()])
    return Assertion(found["type"], value)


def expected(test: Test) -> Any:
    """Return an answer or phrases if a rule can check them, and otherwise a rubric for the judge."""
    if test.obstacle:
        raise test.obstacle
    checks = [_understood(each, test.variables) for each in test.assertions]
    match checks:
        case []:
            return None
        case [("equals" | "contains", value)]:
            return value
        case [("contains-any", value)]:
            return {"any_of": as_list(value)}
    if all(each.type in ("contains", "contains-all") for each in checks):
        return [phrase for each in checks for phrase in as_list(each.value)]
    return {"rubric": "\n".join(map(_criterion, checks))}


def wants_phrases(test: Test) -> bool:
    return any("contains" in each.type for each in test.assertions)


def _understood(assertion: Assertion, variables: Json) -> Assertion:
    name = assertion.type.removeprefix("not-").partition(":")[0]
    if (name := _ALIASES.get(name, name)) not in _CRITERIA:
        raise _refusal(assertion.type, "no grader here does the same")
    if assertion.value in (None, "", []):
        raise _refusal(assertion.type, "it has no value")
    filled = [_filled(each, assertion.type, variables) for each in as_list(assertion.value)]
    negation = "not-" if assertion.type.startswith("not-") else ""
    return Assertion(negation + name, filled if isinstance(assertion.value, list) else filled[0])


def _filled(value: Any, name: str, variables: Json) -> Any:
    if not isinstance(value, str):
        return value
    text = _VARIABLE.sub(lambda found: as_text(variables.get(found[1], found[0])), value)
    if _NOT_LITERAL.search(text):
        raise _refusal(name, f"its value is a file or a template ({text[:60]!r})")
    return text


def _criterion(check: Assertion) -> str:
    name = check.type.removeprefix("not-")
    said = _CRITERIA[name].format(as_text(check.value))
    return f"The answer {said}" if name == check.type else f"It is not true that the answer {said}"


def _refusal(name: str, reason: str) -> Invalid:
    return Invalid(
        f"promptfoo's {name[:60]!r} cannot be imported, because {reason}. Remove it, or pass "
        "--column expected= to import the tests without their assertions."
    )
