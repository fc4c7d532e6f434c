"""Agent Workflow Memory: `## name`, a description and steps; or `Workflow 1: Title` with tagged steps."""

import re
from itertools import takewhile

from memoryreview.ingest.formats.stores import plain_text
from memoryreview.ingest.formats.stores.build_store import EntryDraft, StoreItems, store_format
from memoryreview.ingest.formats.stores.plain_text import Item, outline
from memoryreview.ingest.records import LeftOut
from memoryreview.ingest.source import ImportSource
from memoryreview.vocabulary import Kind

_PARTS = r"(?:(?:Summary|Extracted) Workflows|Concrete Examples|Workflows)"
_PART = re.compile(rf"[#* ]*({_PARTS})[:*]*|-{{3,}}", re.IGNORECASE)
_TITLE = re.compile(
    rf"(?![#* ]*{_PARTS}[:*]*$)(?:[#* ]*(?:Workflow|Query)(?: \d+)?\**:|#{{1,4}} )(?P<text>.*)", re.IGNORECASE
)
_STEP = re.compile(r"\s*(?:<think>|<action>|\[[\w -]+\]|\d+[.)] |[-*] |\w+\(.*\)$|```|(?:Actions|Steps):)")
_WEB_STEP = re.compile(r"^\[\w+\].*-> *(?:CLICK|TYPE|SELECT|HOVER|ENTER)", re.MULTILINE | re.IGNORECASE)
_SNAKE_NAME = re.compile(r"\s*#{1,3} [a-z]+(?:_[a-z0-9]+)+ *\n")


def recognises(source: ImportSource) -> bool:
    text = plain_text.prose_head(source)
    lines = text.split("\n")
    if not any(map(_TITLE.fullmatch, lines)):
        return False
    steps = [line for line in lines if _STEP.match(line)]
    # A function's reference page has such a heading and lists too, so also require a {placeholder}.
    is_routine = _SNAKE_NAME.match(text) and source.path.suffix != ".md" and "{" in "".join(steps)
    is_tagged = all(any(line.startswith(tag) for line in lines) for tag in ("<think>", "<action>"))
    return bool(is_routine or is_tagged or _WEB_STEP.search(text))


def find(source: ImportSource) -> StoreItems:
    text = plain_text.text_of(source)
    plain_text.require_closed(text, "think", "action")
    library = outline(text, _TITLE, _PART, example="## name, or Workflow 1: Title")
    if library.items:
        _require_last_step(library.items)
    yield LeftOut("lines outside the workflows", library.stray_lines)
    for item in library.items:
        yield _draft(source.name, item) if any(item.more) else LeftOut("headings with nothing under them")


def _require_last_step(items: list[Item]) -> None:
    *others, item = items
    steps = [line for line in item.more if _STEP.match(line)]
    last = item.raw.rpartition("\n")[2]
    others_have_steps = others and all(
        any(map(_STEP.match, other.more)) for other in others if any(other.more)
    )
    if not steps and (others_have_steps or not any(item.more)):
        raise plain_text.truncation_error(f"the workflow on line {item.line} has no steps")
    if last.endswith("</think>") or (
        last[0] == "[" and _WEB_STEP.search(item.raw) and not re.search(r"-> *\w", last)
    ):
        raise plain_text.truncation_error("its last step has no action")


def _draft(name: str, item: Item) -> EntryDraft:
    title = item.start["text"].strip("*: ")
    description = " ".join(" ".join(takewhile(lambda line: not _STEP.match(line), item.more)).split())
    return EntryDraft(
        f"{name}, line {item.line}",
        "\n".join([title, *item.more]).strip(),
        raw=item.raw,
        # Workflows are renumbered each time they are generated, but their titles tend to stay.
        key=title[:200],
        kind=Kind.WORKFLOW,
        applies_when=description or title,
    )


FORMAT = store_format("awm", "a file of workflows", recognises, find)
