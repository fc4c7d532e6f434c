"""A store's values as text that a reviewer can read and edit, and filters over them."""

import json
import operator
import re
import sys
from collections.abc import Mapping
from typing import Any

import yaml

from memoryreview.lib.text.cleaning import clean

_FENCED = re.compile(r"```yaml\r?\n(.*\n)```\s*", re.DOTALL)
_ORDERINGS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}


class _Dumper(yaml.SafeDumper):
    def represent_lines(self, text: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", text, style="|" if "\n" in text else None)


_Dumper.add_representer(str, _Dumper.represent_lines)


def to_text(value: Mapping[str, Any]) -> str:
    """`{"text": ...}` is its text. Any other value is a block of YAML."""
    try:
        plain = json.loads(json.dumps(dict(value), allow_nan=False))
    except (TypeError, ValueError) as error:
        raise ValueError(f"A stored value must be a JSON object: {error}") from error
    text = plain.get("text")
    if isinstance(text, str) and text == clean(text) and to_value(text) == plain:
        return text
    # YAML reads a few characters, such as U+0085, as line breaks unless they are escaped.
    readable = _fenced(plain, allow_unicode=True)
    return readable if to_value(readable) == plain else _fenced(plain, allow_unicode=False)


def to_value(text: str) -> dict[str, Any]:
    if fenced := _FENCED.fullmatch(text):
        try:
            value = yaml.safe_load(fenced[1])
        except (yaml.YAMLError, ValueError, RecursionError):
            value = None
        if isinstance(value, dict):
            return value
    return {"text": text}


def matches(value: Any, wanted: Any) -> bool:
    """LangGraph's filters: equality, nested objects, and $eq, $ne, $gt, $gte, $lt and $lte."""
    if isinstance(wanted, dict) and any(name.startswith("$") for name in wanted):
        return all(_holds(value, name, operand) for name, operand in wanted.items())
    if isinstance(wanted, dict):
        return isinstance(value, dict) and all(
            matches(value.get(name), each) for name, each in wanted.items()
        )
    if isinstance(wanted, list | tuple):
        return isinstance(value, list) and len(value) == len(wanted) and all(map(matches, value, wanted))
    return bool(value == wanted)


def _holds(value: Any, name: str, operand: Any) -> bool:
    if name in ("$eq", "$ne"):
        return bool(value == operand) == (name == "$eq")
    if name not in _ORDERINGS:
        raise ValueError(f"There is no filter operator {name!r}. Use $eq, $ne, {', '.join(_ORDERINGS)}.")
    try:
        return bool(_ORDERINGS[name](float(value), float(operand)))
    except (TypeError, ValueError):
        return isinstance(value, str) and isinstance(operand, str) and _ORDERINGS[name](value, operand)


def _fenced(value: dict[str, Any], *, allow_unicode: bool) -> str:
    dumped = yaml.dump(value, Dumper=_Dumper, allow_unicode=allow_unicode, sort_keys=False, width=sys.maxsize)
    return f"```yaml\n{dumped}```"
