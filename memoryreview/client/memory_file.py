"""Parses one topic file of a Claude Code memory folder. Any text is a valid file."""

import re
from dataclasses import dataclass

from . import front_matter

# The prefix of a description that `memory_folder` wrote. Such a file's body is exactly the memory's text.
APPLIES_WHEN = "Applies when: "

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


def parse(content: str, file_name: str | None = None) -> MemoryFile:
    """Read the condition from a final "How to apply" or the description, and the rationale from "Why".

    "Why" stays in the text too, because an agent is never served a rationale. Given the file's name, a
    title that says more than that name heads the text, which is all that a memory keeps.
    """
    document = front_matter.parse(content)
    fields, body = _text_fields(document), document.body
    description = fields.get("description")
    if description and description.startswith(APPLIES_WHEN):
        text, condition, reasons = body, description.removeprefix(APPLIES_WHEN), []
    else:
        text, how = _extract_how_to_apply(body)
        if file_name and text and _says_more(title := fields.get("name", ""), file_name, text):
            text = f"# {' '.join(title.split())}\n\n{text}"
        condition = how or description or ""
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


def _says_more(title: str, file_name: str, text: str) -> bool:
    words = _words(title)
    return not (words <= _words(file_name) or (words <= _words(text.partition("\n")[0]) and text[0] == "#"))


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", text.casefold()))


def _text_fields(document: front_matter.Document) -> dict[str, str]:
    nested = document.fields.get("metadata")
    fields = (nested if isinstance(nested, dict) else {}) | document.fields
    return {name: value.strip() for name, value in fields.items() if isinstance(value, str) and value.strip()}


def _extract_how_to_apply(body: str) -> tuple[str, str | None]:
    """Split a closing "How to apply" paragraph from the body.

    If a label appears twice, or other text follows, it applies to only part of the body, and stays in it.
    """
    paragraphs = list(_LABELLED.finditer(body))
    by_label = {found[1].lower(): found for found in paragraphs}
    how = by_label.get(_HOW)
    if how is None or len(by_label) < len(paragraphs):
        return body, None
    before, after = body[: how.start()].rstrip(), body[how.end() :].strip()
    if not before or _LABELLED.sub("", after).strip():
        return body, None
    return f"{before}\n\n{after}".rstrip(), how[2].strip()
