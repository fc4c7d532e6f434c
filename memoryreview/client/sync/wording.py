"""Writes a memory's text and conditions as Markdown, and reads an edited copy back."""

import re
from collections.abc import Mapping
from typing import Any

from ..chunks import with_code_closed
from ..clients import Client
from ..results import File
from .markers import escape, unescape

_LABELS = {"applies_when": "Applies when", "not_when": "Not when", "invalid_if": "Invalid if"}
_FIELDS = {label: name for name, label in _LABELS.items()}
_LABELLED = re.compile(rf"\s*({'|'.join(_FIELDS)}): +(\S.*)")
_UNVERIFIED = "This is unverified. Check it before you rely on it."
_STARTS_WITH_MARKUP = re.compile(r"[#>|]|[-*+] |\d+[.)] |```|~~~")

Wording = dict[str, Any]


class Approved(File, frozen=True):
    memory: str
    version: int
    applies_when: str
    place: str | None = None
    born: int = 0


def approved_memories(client: Client, family: str) -> list[Approved]:
    """Return the memories whose text is served, oldest first."""
    files = (file for file in client.files(family) if file.state == "approved")
    return sorted((Approved.model_validate(file.model_dump()) for file in files), key=lambda each: each.born)


def write(memory: Approved, condition: str, *, in_item: bool = False) -> str:
    """Return the text with a line for each condition. `condition` is what nothing else in the file says."""
    lines = re.split(r"\r\n?|\n", memory.text)
    text = with_code_closed("\n".join(line.rstrip() for line in lines).strip("\n"))
    values = {"applies_when": condition, "not_when": memory.not_when, "invalid_if": memory.invalid_if}
    notes = [f"{_LABELS[name]}: {' '.join(value.split())}" for name, value in values.items() if value]
    notes += [_UNVERIFIED] if memory.status == "tentative" else []
    if notes and in_item and _STARTS_WITH_MARKUP.match(text):
        # A heading or a list reads badly straight after a bullet.
        return escape("\n".join([*notes, "", text]))
    gap = [""] if notes and ("\n" in text or not in_item) else []
    return escape("\n".join([text, *gap, *notes]))


def read(written: str, memory: Approved | None) -> Wording:
    """Return the text and its conditions. A line of the memory's own text is never taken for a condition."""
    own = {line.strip() for line in memory.text.split("\n")} if memory else set()
    lines, wording = unescape(written).split("\n"), dict.fromkeys(_LABELS)
    for edge in (-1, 0):
        while len(lines) > 1 and (lines[edge].strip() not in own or not lines[edge].strip()):
            found = _LABELLED.fullmatch(lines[edge])
            if found and wording[_FIELDS[found[1]]] is None:
                wording[_FIELDS[found[1]]] = found[2].strip()
            elif lines[edge].strip() not in ("", _UNVERIFIED):
                break
            del lines[edge]
    return {"text": "\n".join(lines).rstrip(), **wording}


def differences(before: Mapping[str, Any], after: Mapping[str, Any]) -> Wording:
    """Return the fields that changed. A memory must have a condition, so deleting that changes nothing."""
    changed = {name: value for name, value in after.items() if value != before.get(name)}
    return {name: value for name, value in changed.items() if value or name != "applies_when"}
