"""A memory's content laid out for reading, as a diff when there is something before it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from django.utils.html import format_html
from django.utils.safestring import SafeString

from memoryreview.models import Content
from memoryreview.models.content import PROSE
from memoryreview.web import timezones
from memoryreview.web.labels import FIELDS
from memoryreview.web.tags import diff_html, highlight

Spans = Sequence[tuple[int, int]]


@dataclass(frozen=True)
class Row:
    label: str
    html: SafeString


@dataclass(frozen=True)
class Comparison:
    text: SafeString
    rows: list[Row]


def compare(old: Content | None, new: Content, highlights: Mapping[str, Spans] | None = None) -> Comparison:
    highlights = highlights or {}
    names = (
        "path",
        "applies_when",
        "not_when",
        "invalid_if",
        "confidence",
        "kind",
        "expires_at",
        "review_by",
    )
    cells = {name: _cell(name, old or new, new, highlights.get(name, ())) for name in names}
    if old is None or old.kind == new.kind:
        del cells["kind"]
    rows = [Row(FIELDS[name], html) for name, html in cells.items() if html]
    return Comparison(_cell("text", old or new, new, highlights.get("text", ())), rows)


def _cell(name: str, old: Content, new: Content, spans: Spans) -> SafeString:
    before, after = _format_value(getattr(old, name)), _format_value(getattr(new, name))
    if before == after:
        return highlight(after, spans)
    if name in PROSE or not before or not after:
        return diff_html(before, after, spans)
    return format_html("<del>{}</del> <ins>{}</ins>", before, after)


def _format_value(value: object) -> str:
    if isinstance(value, datetime):
        return timezones.format_time(value)
    if isinstance(value, float):
        return f"{value:g}"
    return "" if value is None else str(value)
