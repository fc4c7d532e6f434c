"""Template tags and filters. Each piece of outside text is escaped before any markup joins it."""

import json
import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any
from urllib.parse import urlencode

from django import template
from django.db.models import Model
from django.forms import Form
from django.template import Context
from django.template.defaultfilters import stringfilter
from django.utils import timezone
from django.utils.html import escape, format_html, format_html_join
from django.utils.safestring import SafeString
from django.utils.text import Truncator

from memoryreview.evidence.checks.findings import Stored
from memoryreview.evidence.checks.registry import CHECKS
from memoryreview.lib.errors import Refusal
from memoryreview.lib.text.diff import diff
from memoryreview.models import Decision, Episode
from memoryreview.vocabulary import EVERY_FAMILY
from memoryreview.web import pages, timezones
from memoryreview.web.labels import FIELDS, WORDS
from memoryreview.web.presenters.findings import ListedFindings

register = template.Library()

_UNITS = ((365 * 86400, "y"), (7 * 86400, "wk"), (86400, "d"), (3600, "h"), (60, "min"))
_DIFF_MARKUP = {"same": "{}", "removed": "<del>{}</del>", "added": "<ins>{}</ins>"}


@register.simple_tag(takes_context=True)
def link(context: Context, name: str, /, *args: object, **query: object) -> str:
    """Reverse a URL inside the current project, like the `url` tag."""
    return pages.link(context["actor"], name, *args, **query)


@register.simple_tag(takes_context=True)
def undo_link(context: Context) -> str:
    """Return the URL of a toast's Undo button, which remembers this page and the queue's filters."""
    filters = context.get("queue_filters") or {}
    return pages.link(context["actor"], "undo", back=context["request"].get_full_path(), **filters)


@register.filter
def as_query(parameters: dict[str, str]) -> str:
    return f"?{urlencode(parameters)}" if parameters else ""


@register.filter
def age(moment: datetime) -> str:
    seconds = abs((timezone.now() - moment).total_seconds())
    return next((f"{int(seconds // size)} {unit}" for size, unit in _UNITS if seconds >= size), "under 1 min")


@register.filter
def ago(moment: datetime) -> SafeString:
    span = age(moment)
    if moment > timezone.now():
        return _time(moment, f"in {span}")
    return _time(moment, "just now" if span.startswith("under") else f"{span} ago")


@register.filter
def stamp(moment: datetime) -> SafeString:
    return _time(moment, timezones.format_time(moment))


def _time(moment: datetime, text: str) -> SafeString:
    exact = timezones.format_time(moment, seconds=True)
    return format_html('<time datetime="{}" title="{}">{}</time>', moment.isoformat(), exact, text)


@register.filter
@stringfilter
def truncatechars(text: str, length: int) -> str:
    """Replace Django's filter, which is slow on text that already fits."""
    return text if len(text) <= length else Truncator(text).chars(length)


@register.filter
def who(actor: str) -> str:
    kind, _, name = actor.partition(":")
    return {"system": f"{name} (system)", "policy": f"the policy {WORDS.get(name, name)}"}.get(kind, name)


@register.filter
def manner(decision: Decision) -> str:
    """Return how a decision was made, as clauses that follow the reviewer's name."""
    clauses = {
        ", in bulk": decision.in_bulk,
        ", who proposed it": decision.by_author,
        ", with an override": decision.override,
    }
    return "".join(clause for clause, applies in clauses.items() if applies)


@register.filter
def word(value: str) -> str:
    return WORDS.get(value, value)


@register.filter
def error_lines(refusal: Refusal, form: Form | str = "") -> SafeString:
    """Render each of a refusal's messages on a line, with the field's label in place of its API name."""
    labels = FIELDS | (
        {name: str(field.label) for name, field in form.fields.items()} if isinstance(form, Form) else {}
    )
    lines = []
    for field, message in refusal.faults:
        label = labels.get((field or "").removeprefix("edits.").split(".")[0])
        lines.append((f"{label}: {message}" if label else message,))
    return format_html_join(SafeString("<br>"), "{}", lines)


@register.filter
def family_label(name: str) -> str:
    return "* (every family)" if name == EVERY_FAMILY else name


@register.filter
def task_title(episode: Episode) -> str:
    return episode.task or ("An erased episode" if episode.erased else "No task was stated")


@register.filter
def placeholder_origin(cards: Sequence[Any]) -> str | None:
    """Return where the sources came from, if all of them are placeholders and not real episodes."""
    origins: list[str | None] = [card.episode.origin for card in cards]
    return origins[0] if origins and all(origins) else None


@register.filter
def field_label(name: str) -> str:
    return FIELDS[name]


@register.filter
def found_in(listed: ListedFindings, row: Model) -> list[Stored]:
    """Return the findings that a list shows on this row."""
    return listed.own.get(row.pk, [])


@register.filter
def check_title(name: str) -> str:
    return CHECKS[name].title


@register.filter
def code_spans(text: str) -> SafeString:
    """Render `backticks` as code, and placeholders such as <id> as variables."""
    parts = re.split(r"(`[^`]+`|<(?:number|id|name|date|path)>)", text)
    markup = {"`": "<code>{}</code>", "<": "<var>{}</var>"}
    return format_html_join(
        "",
        "{}",
        ((format_html(markup[part[0]], part[1:-1]) if n % 2 else part,) for n, part in enumerate(parts)),
    )


@register.filter
def percent(fraction: float) -> str:
    return f"{fraction:.0%}"


@register.filter
def rate(fraction: float) -> str:
    """Format a share as a percentage. A small one keeps two digits, so that it never reads as none."""
    if 0 < fraction < 0.01:
        return f"{fraction * 100:.2g}%" if fraction >= 0.0001 else "<0.01%"
    return percent(fraction)


@register.filter
def roughly(number: int) -> str:
    """Format an estimate with two significant digits."""
    return f"{round(number, 2 - len(str(number))):,}"


@register.filter
def points(difference: float) -> str:
    """Format a difference between two scores in percentage points."""
    return f"{round(difference * 100):+}".replace("-", "−").replace("+0", "0")


@register.filter
def bound(difference: float) -> str:
    """Format one end of an interval in points. One that is just clear of zero must not read as zero."""
    return (
        f"{difference * 100:+.1g}".replace("-", "−") if 0 < abs(difference) <= 0.005 else points(difference)
    )


@register.filter
def pretty(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)


def diff_html(old: str, new: str, spans: Sequence[tuple[int, int]] = ()) -> SafeString:
    """Render a diff, with the given spans of the new text highlighted."""
    parts, position = [], 0
    for change, text in diff(old, new):
        inside = [] if change == "removed" else [(start - position, end - position) for start, end in spans]
        parts.append((format_html(_DIFF_MARKUP[change], highlight(text, inside)),))
        position += 0 if change == "removed" else len(text)
    return format_html_join("", "{}", parts)


def highlight(text: str, spans: Iterable[tuple[int, int]]) -> SafeString:
    parts, position = [], 0
    for start, end in sorted(spans):
        start, end = max(start, position), min(end, len(text))
        if start < end:
            parts += [escape(text[position:start]), format_html("<mark>{}</mark>", text[start:end])]
            position = end
    return format_html_join("", "{}", ((part,) for part in [*parts, text[position:]]))
