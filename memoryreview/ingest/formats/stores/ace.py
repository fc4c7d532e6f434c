"""An ACE playbook: `## SECTION`, then `[id] helpful=8 harmful=1 :: text` or `[id] text`."""

import re

from memoryreview.ingest.formats.stores import plain_text
from memoryreview.ingest.formats.stores.build_store import EntryDraft, StoreItems, store_format
from memoryreview.ingest.formats.stores.plain_text import Item, outline
from memoryreview.ingest.records import LeftOut
from memoryreview.ingest.source import ImportSource
from memoryreview.vocabulary import Kind

_BULLET = re.compile(
    r"\s*(?:[-*] )?\[(?P<id>[^\]\s]+-\d+(?=\](?![(:]))|[^\]]+(?=\]\s*helpful=))\]\s*"
    r"(?:helpful=(?P<helpful>\d+)\s*harmful=(?P<harmful>\d+)\s*::)?(?P<text>.*)",
    re.IGNORECASE,
)
# One "#" inside a bullet is a comment in a snippet of code.
_SECTION = re.compile(r"\s*#{2,}\s*(.*)")
_UNFINISHED = re.compile(r"^\[[\w-]*(?:\]\s*(?:h[a-z]*(?:=\d*)?\s*){0,2}:{0,2})?\s*\Z", re.MULTILINE)
_LEADING_CONDITION = re.compile(
    r"(?:When|Whenever|For|If|Before|After|While) (?:(?!\. [A-Z])[^:\n]){3,200}(?=: )"
)


def recognises(source: ImportSource) -> bool:
    bullets = [
        bullet for line in plain_text.prose_head(source).split("\n") if (bullet := _BULLET.fullmatch(line))
    ]
    # Logs and release notes have lines like "[PROJ-012] Fix the build" too. ACE pads to five digits.
    return any(bullet["helpful"] or re.fullmatch(r"[a-z_]+-0\d{4}", bullet["id"]) for bullet in bullets)


def find(source: ImportSource) -> StoreItems:
    text = plain_text.text_of(source)
    if _UNFINISHED.match(text.rstrip().rpartition("\n")[2]):
        raise plain_text.truncation_error("its last bullet has no text")
    playbook = outline(text, _BULLET, _SECTION, example="[str-00001] helpful=0 harmful=0 :: Text")
    plain_text.require_last_sentence(text, [item.text for item in playbook.items])
    yield LeftOut("lines outside a playbook's bullets", playbook.stray_lines)
    for item in playbook.items:
        yield _draft(source.name, item) if item.text else LeftOut("empty bullets")


def _draft(name: str, item: Item) -> EntryDraft:
    condition, bullet = _LEADING_CONDITION.match(item.text), item.start
    counts = f"The playbook counts it helpful {bullet['helpful']} and harmful {bullet['harmful']} times."
    return EntryDraft(
        f"{name}, line {item.line}",
        item.text,
        {"section": item.heading},
        raw=item.raw,
        key=bullet["id"],
        kind=Kind.LESSON,
        applies_when=condition[0] if condition else item.heading,
        rationale=bullet["helpful"] and counts,
    )


FORMAT = store_format("ace", "an ACE playbook", recognises, find)
