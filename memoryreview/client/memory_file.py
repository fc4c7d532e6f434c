"""Parses one topic file of a Claude Code memory folder. Any text is a valid file."""

import re
from dataclasses import dataclass
from typing import Any

import yaml

# The prefix of a description that `memory_folder` wrote. Such a file's body is exactly the memory's text.
APPLIES_WHEN = "Applies when: "

_FRONT_MATTER = re.compile(r"---[ \t]*\n(.*?\n)??---[ \t]*(?:\n|\Z)", re.DOTALL)
_FIELD = re.compile(r"^[ \t]*(\w+):(.*)$", re.MULTILINE)
_WHY, _HOW = "why", "how to apply"
# A label, and its lines up to a blank one or the next label.
_LABEL = rf"\*\*({_WHY}|{_HOW})(?::\*\*|\*\*:)"
_LABELLED = re.compile(rf"^{_LABEL}(.*(?:\n(?!\*\*(?:{_WHY}|{_HOW})\b)[ \t]*\S.*)*)", re.I | re.MULTILINE)


@dataclass(frozen=True)
class MemoryFile:
    name: str | None
    description: str | None
    type: str | None
    text: str
    condition: str | None
    rationale: str | None
    not_when: str | None = None
    invalid_if: str | None = None


def parse(content: str) -> MemoryFile:
    """Read the condition from a final "How to apply" or the description, and the rationale from "Why"."""
    fields, body = _split_front_matter(content.removeprefix("\ufeff").replace("\r\n", "\n"))
    description = fields.get("description")
    if description and description.startswith(APPLIES_WHEN):
        text, condition, reasons = body, description.removeprefix(APPLIES_WHEN), []
    else:
        text, closing = _extract_closing_labels(body)
        condition = closing.get(_HOW) or description or ""
        reasons = [found[2].strip() for found in _LABELLED.finditer(body) if found[1].lower() == _WHY]
    return MemoryFile(
        name=fields.get("name"),
        description=description,
        type=fields.get("type"),
        text=text,
        condition=condition or None,
        rationale="\n\n".join(reasons) or None,
        not_when=fields.get("not_when"),
        invalid_if=fields.get("invalid_if"),
    )


def _split_front_matter(content: str) -> tuple[dict[str, str], str]:
    found = _FRONT_MATTER.match(content)
    fields = _parse_fields(found[1] or "") if found else {}
    # With no fields between them, the two lines were horizontal rules, not front matter.
    body = content[found.end() :] if found and fields else content
    return {name: value for name, value in fields.items() if value}, body.lstrip("\n").rstrip()


def _parse_fields(source: str) -> dict[str, str]:
    loaded: Any
    try:
        # This loader makes only strings, so that "name: no" is not false.
        loaded = yaml.load(source, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError):
        # Models write "description: Lint: strict rules", which is not YAML.
        loaded = dict(_FIELD.findall(source))
    if not isinstance(loaded, dict):
        return {}
    if isinstance(loaded.get("metadata"), dict):
        loaded = loaded["metadata"] | loaded
    return {name: value.strip() for name, value in loaded.items() if isinstance(value, str)}


def _extract_closing_labels(body: str) -> tuple[str, dict[str, str]]:
    """Split the final "Why" and "How to apply" paragraphs from the body.

    A label that appears twice, or has more text after it, applies to only part of the body, and stays in it.
    """
    paragraphs = list(_LABELLED.finditer(body))
    labels = [found[1].lower() for found in paragraphs]
    closing: dict[str, str] = {}
    if len(set(labels)) == len(labels):
        for found in reversed(paragraphs):
            if body[found.end() :].strip() or not body[: found.start()].strip():
                break
            closing[found[1].lower()] = found[2].strip()
            body = body[: found.start()].rstrip()
    return body, closing
