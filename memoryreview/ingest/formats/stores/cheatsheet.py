"""A Dynamic Cheatsheet: `<memory_item>` blocks under section titles.

It looks like XML but is not valid XML.
"""

import re
from typing import Any

from memoryreview.ingest.formats.stores import plain_text
from memoryreview.ingest.formats.stores.build_store import EntryDraft, StoreItems, store_format
from memoryreview.ingest.records import LeftOut
from memoryreview.ingest.source import ImportSource
from memoryreview.lib.errors import Invalid
from memoryreview.vocabulary import Kind

_OPENING = "<memory_item>"
_ITEM = re.compile(rf"{_OPENING}\s*<(?:description|example)>")
# A model may put the count inside the item or after it, and may forget to close one before the next.
_COUNT = re.compile(r"\*\* ?Count:?[* ]*(\d+)[* ]*", re.IGNORECASE)
_DESCRIPTION = re.compile(r"<description>(.*?)(?:</description>|<example>|\Z)", re.DOTALL)
_TAGS = re.compile(r"\s*</?(?:description|example)>\s*")
_BOILERPLATE = re.compile(r"</?cheatsheet>|Version:.*|NEW CHEATSHEET:|```\w*|[-=]*", re.IGNORECASE)
_MAX_CONDITION_LENGTH = 400


def recognises(source: ImportSource) -> bool:
    return any(map(_ITEM.search, [plain_text.prose_head(source), *map(_sheet_in, source.sample)]))


def _sheet_in(record: dict[str, Any]) -> str:
    """Return the cheatsheet in a run's result record, which saves it after each question."""
    values = (record.get(name) for name in ("final_cheatsheet", "cheatsheet", "text"))
    return next((sheet for sheet in values if isinstance(sheet, str)), "")


def find(source: ImportSource) -> StoreItems:
    if not source.looks_like_json:
        yield from _items(plain_text.text_of(source), source.name)
        return
    sheets = [
        (place, sheet) for place, record in plain_text.objects_of(source) if (sheet := _sheet_in(record))
    ]
    if not sheets:
        raise Invalid('No record has a "final_cheatsheet" or a "cheatsheet".')
    yield LeftOut("earlier versions of a cheatsheet", len(sheets) - 1)
    yield from _items(sheets[-1][1], f"{sheets[-1][0]}, its sheet")


def _items(sheet: str, name: str) -> StoreItems:
    plain_text.require_closed(sheet, "cheatsheet", "memory_item")
    between, *parts = "\n".join(line.rstrip() for line in sheet.split("\n")).split(_OPENING)
    if not parts and sheet.strip() not in ("", "(empty)"):
        raise Invalid(f"No entry was found. In this format one begins with {_OPENING}.")
    section, line = "", plain_text.line_at(between, len(between))
    for part in parts:
        titles, strays = _outside(between)
        section = titles[-1] if titles else section
        body, _, between = part.partition("</memory_item>")
        yield strays
        yield _draft(f"{name}, line {line}", body, section, _COUNT.search(part))
        line += part.count("\n")
    yield _outside(between)[1]


def _outside(between: str) -> tuple[list[str], LeftOut]:
    """Return the section titles between two items, and a count of the other lines there."""
    lines = [line.strip() for line in _COUNT.sub("", between).split("\n")]
    content = [line for line in lines if not _BOILERPLATE.fullmatch(line)]
    titles = [line.strip("#*: ") for line in content if line.isupper() or line.startswith(("#", "**"))]
    return titles, LeftOut("lines outside a cheatsheet's items", len(content) - len(titles))


def _draft(place: str, body: str, section: str, count: re.Match[str] | None) -> EntryDraft | LeftOut:
    # The advice may be in the description or in the example, so the text includes both.
    if not (text := "\n\n".join(filter(None, _TAGS.split(_COUNT.sub("", body).strip())))):
        return LeftOut("empty items")
    description = found[1].strip() if (found := _DESCRIPTION.search(body)) else ""
    topic = description.partition("\n")[0].strip("*: ")
    return EntryDraft(
        place,
        text,
        {"section": section},
        raw=f"{_OPENING}{body}</memory_item>",
        kind=Kind.LESSON,
        applies_when=topic if 0 < len(topic) <= _MAX_CONDITION_LENGTH else section,
        rationale=count and f"The cheatsheet's own count of its uses is {count[1]}.",
    )


FORMAT = store_format("cheatsheet", "a cheatsheet", recognises, find)
