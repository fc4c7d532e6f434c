"""Maps a LangGraph store's items to memory files, and back.

A namespace and a key become a family, a subject and a path. A value becomes text that a reviewer can edit.
"""

import hashlib
import json
import operator
import re
import sys
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

import yaml

from memoryreview.lib import limits
from memoryreview.lib.text.cleaning import clean, clean_name

Namespace = tuple[str, ...]

FAMILY, SUBJECT = "{family}", "{subject}"
# Markers for an empty label and a hashed key. Percent-encoding cannot produce either.
_EMPTY, _HASHED = "%", "%#"
_RESERVED_FOLDERS = ("scratch/", "examples/")


@dataclass(frozen=True)
class Scope:
    """A family's memory about one subject, or its shared memory if `subject` is None."""

    root: Namespace
    family: str
    subject: str | None


class Layout:
    """A pattern for a namespace's first labels, such as "{family}/{subject}"."""

    def __init__(self, pattern: str, family: str | None) -> None:
        self.pattern, self.labels, self._family = pattern, tuple(pattern.split("/")), family
        for label in self.labels:
            is_slot = label in (FAMILY, SUBJECT) and self.labels.count(label) == 1
            if not is_slot and not re.fullmatch(r"[^{}.]+", label):
                raise ValueError(
                    f"In the layout {pattern!r}, each label must be a word, or {FAMILY} or {SUBJECT} once."
                )
        if (FAMILY in self.labels) == (family is not None):
            raise ValueError(f"Either put {FAMILY} in the layout {pattern!r} or pass `family`, and not both.")

    def match(self, prefix: Namespace) -> dict[str, str] | None:
        """Return the family and the subject that the prefix names, or None if it does not match."""
        named = {} if self._family is None else {FAMILY: self._family}
        for label, given in zip(self.labels, prefix, strict=False):
            if given == "*":
                continue
            if label in (FAMILY, SUBJECT):
                named[label] = given
            elif label != given:
                return None
        return named

    def scope_for(self, named: dict[str, str]) -> Scope:
        for name in named.values():
            # The server would take " kim" for "kim", and serve one's memory to the other.
            if name != clean_name(name) or not name:
                raise ValueError(f"{name!r} cannot name a family or subject: it must be trimmed, and in NFC.")
        return Scope(
            tuple(named.get(label, label) for label in self.labels), named[FAMILY], named.get(SUBJECT)
        )


def locate(layouts: Sequence[Layout], namespace: Namespace) -> Scope | None:
    """Return the namespace's scope, according to the first layout that matches."""
    for layout in layouts:
        root = namespace[: len(layout.labels)]
        if len(root) == len(layout.labels) and (named := layout.match(root)) is not None:
            if "*" in root:
                raise ValueError(f'In {namespace}, "*" cannot name a family or subject.')
            return layout.scope_for(named)
    return None


def belongs_to(layouts: Sequence[Layout], scope: Scope, folders: Namespace) -> bool:
    """Return whether these folders' namespace resolves to this scope, and not to another."""
    try:
        return locate(layouts, scope.root + folders) == scope
    except ValueError:
        return False


def path_for(folders: Namespace, key: str) -> str:
    """Return an item's path. Labels and keys stay readable, because a reviewer sees them."""
    above = "".join(f"{_escaped(label)}/" for label in folders)
    if above.startswith(_RESERVED_FOLDERS):
        above = _percent(above[0]) + above[1:]
    path = above + _escaped(key)
    if len(path) > limits.PATH_CHARACTERS:
        return above + _HASHED + hashlib.sha256(_escaped(key).encode()).hexdigest()
    return path


def is_hashed(path: str) -> bool:
    """Return whether the key was too long for the path, and so is stored with the value."""
    return path.rpartition("/")[2].startswith(_HASHED)


def parse_path(path: str, stored_key: str | None) -> tuple[Namespace, str]:
    """Reverse `path_for`. A path that it cannot have produced is returned whole, as the key."""
    try:
        *folders, key = (
            "" if part == _EMPTY else unquote(part, errors="surrogatepass") for part in path.split("/")
        )
    except UnicodeDecodeError:
        return (), path
    name = tuple(folders), stored_key or key
    return (
        name
        if path_for(*name) == path and all(label and "." not in label for label in folders)
        else ((), path)
    )


def _escaped(label: str) -> str:
    """Percent-encodes whatever the server would refuse, trim or normalise."""
    unsafe = "%/\\" if label.strip(". ") and label == label.strip() else "%/\\. "
    escaped = "".join(_percent(c) if c in unsafe or not c.isprintable() else c for c in label)
    if not unicodedata.is_normalized("NFC", escaped):
        escaped = "".join(c if c.isascii() else _percent(c) for c in escaped)
    return escaped or _EMPTY


def _percent(character: str) -> str:
    return "".join(f"%{byte:02X}" for byte in character.encode(errors="surrogatepass"))


_FENCED = re.compile(r"```yaml\r?\n(.*\n)```\s*", re.DOTALL)
_ORDERINGS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}


class _Dumper(yaml.SafeDumper):
    def represent_lines(self, text: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", text, style="|" if "\n" in text else None)


_Dumper.add_representer(str, _Dumper.represent_lines)


def to_text(value: Mapping[str, Any]) -> str:
    """Return the plain text of a `{"text": ...}` value, or a fenced block of YAML for any other."""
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
    """Apply a LangGraph filter: equality, nested objects, and $eq, $ne, $gt, $gte, $lt and $lte."""
    if isinstance(wanted, dict) and any(name.startswith("$") for name in wanted):
        return all(_compare(value, name, operand) for name, operand in wanted.items())
    if isinstance(wanted, dict):
        return isinstance(value, dict) and all(
            matches(value.get(name), each) for name, each in wanted.items()
        )
    if isinstance(wanted, list | tuple):
        return isinstance(value, list) and len(value) == len(wanted) and all(map(matches, value, wanted))
    return bool(value == wanted)


def _compare(value: Any, name: str, operand: Any) -> bool:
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
