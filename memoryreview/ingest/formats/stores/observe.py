"""Mastra's observations: `Date: Dec 4, 2025`, then `* 🔴 (14:30) text` with indented children."""

import re
import textwrap

from memoryreview.ingest.formats.stores import plain_text
from memoryreview.ingest.formats.stores.build_store import (
    EntryDraft,
    MayBePartial,
    StoreItems,
    personal_kind,
    store_format,
)
from memoryreview.ingest.formats.stores.plain_text import Item, outline
from memoryreview.ingest.records import LeftOut
from memoryreview.ingest.source import ImportSource

_PRIORITIES = {"🔴": "high priority", "🟡": "medium priority", "🟢": "low priority", "✅": "completed"}
_OBSERVATION = re.compile(
    r"(?:[-*•] +|(?=[🔴🟡🟢✅]))(?P<mark>[🔴🟡🟢✅])?\ufe0f?\s*"
    r"(?:\((?P<time>\d\d?:\d\d[^)]{0,12})\))?(?P<text>.*)"
)
_WRAPPERS = ("observations", "observation-group", "thread")
_ASIDES = ("current-task", "suggested-response", "thread-title")
_DATE_OR_BREAK = re.compile(r"[#* ]*Date:(.*)|--- .* ---|## Group .*|_range: .*", re.IGNORECASE)
_WRAPPER = re.compile(rf"</?(?:{'|'.join(_WRAPPERS)})(?: [^<>\n]*)?>")
_ASIDE = re.compile(rf"<({'|'.join(_ASIDES)})>.*?</\1>", re.DOTALL)


def recognises(source: ImportSource) -> bool:
    text = plain_text.prose_head(source)
    found = [each for line in text.split("\n") if (each := _OBSERVATION.match(line.strip())) and each["mark"]]
    # A status report has a date and coloured marks too, but neither the tag nor a time after each mark.
    if re.search(r"^\s*<observations>", text[:200]):
        return bool(found)
    dated = re.search(r"^[#* \t]*Date:", text, re.MULTILINE | re.IGNORECASE)
    return bool(dated) and any(each["time"] for each in found)


def find(source: ImportSource) -> StoreItems:
    text = plain_text.text_of(source)
    plain_text.require_closed(text, *_WRAPPERS, *_ASIDES)
    text, asides = _ASIDE.subn(lambda found: "\n" * found[0].count("\n"), text)
    text = textwrap.dedent(_WRAPPER.sub("", text))
    log = outline(text, _OBSERVATION, _DATE_OR_BREAK, example="* 🔴 (14:30) Text")
    if log.items and (not log.items[-1].text or _DATE_OR_BREAK.fullmatch(text.rstrip().rpartition("\n")[2])):
        raise plain_text.truncation_error("it ends before the text of an observation")
    plain_text.require_last_sentence(text, [item.text for item in log.items])
    if asides:
        yield MayBePartial("it looks like one answer of the observer, which has only the new observations")
    yield LeftOut("notes on the current task", asides)
    yield LeftOut("lines outside the observations", log.stray_lines)
    for item in log.items:
        yield _draft(source.name, item) if item.text else LeftOut("empty observations")


def _draft(name: str, item: Item) -> EntryDraft:
    when = ", ".join(filter(None, (item.heading, item.start["time"])))
    mark = _PRIORITIES.get(item.start["mark"])
    return EntryDraft(
        f"{name}, line {item.line}",
        # "Flies tomorrow" means nothing without its day.
        f"{item.heading}: {item.text}" if item.heading else item.text,
        raw=item.raw,
        kind=personal_kind(item.start["text"]),
        rationale=" ".join(
            filter(None, (when and f"Observed {when}.", mark and f"Its store marks it {mark}."))
        ),
    )


FORMAT = store_format("observe", "a log of observations", recognises, find)
