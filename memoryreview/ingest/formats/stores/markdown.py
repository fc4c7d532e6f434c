"""A CLAUDE.md, an AGENTS.md, or any other file of instructions in Markdown."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from memoryreview.ingest.formats.stores import plain_text
from memoryreview.ingest.formats.stores.build_store import EntryDraft, StoreItems, store_format
from memoryreview.ingest.records import LeftOut
from memoryreview.ingest.source import ImportSource
from memoryreview.vocabulary import Kind

# The longest passage, in characters. Only a single item, paragraph, table or code block can exceed it.
MAX_PASSAGE_LENGTH = 1500
# List items that average fewer words than this are names, not separate rules.
_MIN_WORDS = 3
_PARSER = MarkdownIt("commonmark").enable("table").disable("inline")
_LISTS = ("bullet_list", "ordered_list")
_CODE_OR_TABLE = ("fence", "code_block", "table")
_WORD = re.compile(r"[\u2e80-\u9fff]{1,2}|\w+")
_IMPORTS = re.compile(r"(?:(?:[-*] )?@\S+(?:\s+|\Z))+")
_FILE_NAME = re.compile(r"(?:claude|agents?|gemini|memory)(?:\.local)?(?:\.md)?|memory index", re.IGNORECASE)

# This also matches "CLAUDE.local.md", "AGENTS (1).md", and the "AGENTS.md.txt" that Notepad saves.
NAMES = re.compile(
    r"(?:(?:claude|agents?|gemini)(?:\.\w+| ?\(\d+\))?|(?-i:CLAUDE|AGENTS)[-_ ].+|copilot-instructions)"
    r"\.md(?:\.txt)?|\.(?:cursor|windsurf|cline)rules",
    re.IGNORECASE,
)
_FRONT_MATTER = re.compile(r"\A---[ \t]*\n[\w-]+:.*?\n---[ \t]*$", re.DOTALL | re.MULTILINE)


@dataclass(frozen=True)
class Passage:
    line: int
    text: str
    headings: tuple[str, ...]
    is_steps: bool = False

    def draft(self, name: str) -> EntryDraft:
        condition = " › ".join(title for title in self.headings if title and not _FILE_NAME.fullmatch(title))
        kind = Kind.WORKFLOW if self.is_steps else Kind.LESSON
        return EntryDraft(f"{name}, line {self.line}", self.text, applies_when=condition, kind=kind)


@dataclass
class _Section:
    level: int = 0
    headings: tuple[str, ...] = ()
    blocks: list[SyntaxTreeNode] = field(default_factory=list)


def passages(text: str) -> Iterator[Passage | LeftOut]:
    lines = text.split("\n")
    sections = _sections(SyntaxTreeNode(_PARSER.parse(text)))
    for section, following in zip(sections, [*sections[1:], _Section()], strict=True):
        if section.level >= max(following.level, 1) and not section.blocks:
            yield LeftOut("headings with nothing under them")
        kept = []
        for block in section.blocks:
            if what := _reason_to_leave_out(block, lines):
                yield LeftOut(what)
            else:
                kept.append(block)
        for group in _groups(kept, lines):
            yield from _split_group(group, lines, section.headings)


def require_closed_code(text: str) -> None:
    """Refuse text that ends in an open code block. This needs the parser, as a list also ends a block."""
    last = next(reversed([token for token in _PARSER.parse(text) if token.map]), None)
    if last and last.map and last.type == "fence" and (last.content.strip() or last.info):
        closing = text.rstrip().rpartition("\n")[2].strip("> \t")
        if not closing.startswith(last.markup) or (closing.strip(last.markup[0]) and not last.content):
            raise plain_text.truncation_error(f"the block of code on line {last.map[0] + 1} is never closed")


def _sections(document: SyntaxTreeNode) -> list[_Section]:
    sections, titles = [_Section()], dict[int, str]()
    for block in document.children:
        if block.type == "heading":
            level, title = int(block.tag[1]), " ".join(block.children[0].content.strip("*: ").split())
            titles = {above: each for above, each in titles.items() if above < level} | {level: title}
            sections.append(_Section(level, tuple(titles.values())))
        elif block.type != "hr":
            sections[-1].blocks.append(block)
    return sections


def _reason_to_leave_out(block: SyntaxTreeNode, lines: list[str]) -> str | None:
    text = _original_text([block], lines)
    if text.startswith("<!--") and text.find("-->") == len(text) - len("-->"):
        return "comments"
    if block.type not in _CODE_OR_TABLE and _IMPORTS.fullmatch(text[:MAX_PASSAGE_LENGTH]):
        return "@ imports of other files"
    return None if re.search(r"\w", text) or block.type in _CODE_OR_TABLE else "lines with no words"


def _groups(blocks: list[SyntaxTreeNode], lines: list[str]) -> list[list[SyntaxTreeNode]]:
    """Group each lead-in with the block after it, and code or a table with the text before it."""
    groups: list[list[SyntaxTreeNode]] = []
    for block in blocks:
        before = groups[-1][-1] if groups else None
        has_lead_in = before and before.type == "paragraph" and _is_lead_in(_original_text([before], lines))
        is_example = (
            before
            and block.type in _CODE_OR_TABLE
            and len(_original_text(groups[-1], lines)) < MAX_PASSAGE_LENGTH
        )
        if has_lead_in or is_example:
            groups[-1].append(block)
        else:
            groups.append([block])
    return groups


def _is_lead_in(text: str) -> bool:
    return text.rstrip("*_ ").endswith((":", "：")) or bool(re.fullmatch(r"\*\*[^*.!]+\*\*", text))


def _split_group(
    group: list[SyntaxTreeNode], lines: list[str], headings: tuple[str, ...]
) -> Iterator[Passage]:
    position = next((n for n, block in enumerate(group) if block.type in _LISTS), None)
    if position is None:
        yield Passage(_first_line(group[0]), _original_text(group, lines), headings)
        return
    lead, listing, after = group[:position], group[position], group[position + 1 :]
    is_steps = listing.type == "ordered_list"
    items = [[item] for item in listing.children]
    items[-1] += after
    words = sum(len(_WORD.findall(_original_text(item, lines))) for item in items)
    if lead or is_steps or words < _MIN_WORDS * len(items):
        # Each part repeats the lead-in: without its "Never:", an item would say the opposite.
        for part in _pack_items(items, lines):
            text = "\n".join(filter(None, (_original_text(lead, lines), _original_text(part, lines))))
            yield Passage(_first_line(part[0]), text, headings, is_steps)
    else:
        texts = ((item[0], _without_bullet(_original_text(item, lines))) for item in items)
        yield from (Passage(_first_line(first), text, headings) for first, text in texts if text)


def _pack_items(items: list[list[SyntaxTreeNode]], lines: list[str]) -> list[list[SyntaxTreeNode]]:
    parts: list[list[SyntaxTreeNode]] = []
    for item in items:
        if parts and len(_original_text([*parts[-1], *item], lines)) <= MAX_PASSAGE_LENGTH:
            parts[-1] += item
        else:
            parts.append(list(item))
    return parts


def _without_bullet(item: str) -> str:
    first, *rest = item.split("\n")
    width = len(first) - len(first.lstrip()[1:].lstrip())
    return "\n".join([first[width:], *(re.sub(rf"^ {{1,{width}}}", "", line) for line in rest)]).strip()


def _first_line(block: SyntaxTreeNode) -> int:
    return block.map[0] + 1 if block.map else 1


def _original_text(blocks: list[SyntaxTreeNode], lines: list[str]) -> str:
    """Return the original text from the first block to the last."""
    if not blocks or not blocks[-1].map:
        return ""
    return "\n".join(line.rstrip() for line in lines[_first_line(blocks[0]) - 1 : blocks[-1].map[1]]).strip(
        "\n"
    )


def recognises(source: ImportSource) -> bool:
    return bool(NAMES.fullmatch(source.path.name))


def find(source: ImportSource) -> StoreItems:
    text, blanked = _FRONT_MATTER.subn(lambda found: "\n" * found[0].count("\n"), plain_text.text_of(source))
    require_closed_code(text)
    yield LeftOut("blocks of front matter", blanked)
    yield from (each.draft(source.name) if isinstance(each, Passage) else each for each in passages(text))


FORMAT = store_format("markdown", "instructions in Markdown", recognises, find)
