"""A CLAUDE.md, an AGENTS.md, or any other file of instructions in Markdown."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from decimal import Decimal
from itertools import count
from pathlib import Path

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, html_block
from markdown_it.tree import SyntaxTreeNode

from memoryreview.client import front_matter
from memoryreview.client.chunks import Heading, Section, enter, without_bullet
from memoryreview.client.places import Place, condition_for
from memoryreview.client.rule_files import globs_in
from memoryreview.client.scopes import Scope, folder_scope, folder_under, governed_folder
from memoryreview.client.sync.disk import FolderError
from memoryreview.client.sync.markers import find_blocks
from memoryreview.ingest.formats.stores import plain_text
from memoryreview.ingest.formats.stores.build_store import EntryDraft, StoreItems, Synced, store_format
from memoryreview.ingest.records import LeftOut
from memoryreview.ingest.source import ImportSource
from memoryreview.lib.errors import Invalid
from memoryreview.vocabulary import Kind

# The longest passage, in characters, unless cutting it would change its meaning.
MAX_PASSAGE_LENGTH = 1500
# Steps, or a list with a lead-in, are cut only past this length. Each part then repeats the lead-in.
_MAX_LIST_LENGTH = 20_000
# List items that average fewer words than this are names, not separate rules.
_MIN_WORDS = 3
_LISTS = ("bullet_list", "ordered_list")
_CODE_OR_TABLE = ("fence", "code_block", "table")
_WORD = re.compile(r"[\u2e80-\u9fff]{1,2}|\w+")
_IMPORTS = re.compile(r"(?:(?:[-*] )?@\S+(?:\s+|\Z))+")
_FILE_NAME = re.compile(r"(?:claude|agents?|gemini|memory)(?:\.local)?(?:\.md)?|memory index", re.IGNORECASE)
_OPENING_TAG = re.compile(r"<[A-Za-z][^<>]*(?<!/)>")
# A reason, a closing tag or a link's definition means nothing without the text before it.
_SEQUEL = re.compile(
    r"\s*(?:[*_]*(?:why|reason|rationale|how to apply)[*_]*:|</\w|\[[^\]\n]+\]: )", re.IGNORECASE
)

# This also matches "CLAUDE.local.md", "AGENTS (1).md", and the "AGENTS.md.txt" that Notepad saves.
NAMES = re.compile(
    r"(?:(?:claude|agents?|gemini)(?:\.\w+| ?\(\d+\))?|(?-i:CLAUDE|AGENTS)[-_ ].+|copilot-instructions)"
    r"\.md(?:\.txt)?|\.(?:cursor|windsurf|cline)rules",
    re.IGNORECASE,
)
_FRONT_MATTER = re.compile(r"\A---[ \t]*\n[\w-]+:.*?\n---[ \t]*$", re.DOTALL | re.MULTILINE)


def _comment_or_raw_html(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Read other tags as text. Their block would end at a blank line, even in the code that they wrap."""
    opening = state.src[state.bMarks[start] + state.tShift[start] : state.eMarks[start]].lower()
    return opening.startswith(("<!--", "<pre", "<script", "<style")) and html_block(state, start, end, silent)


# A link's definition is read as a paragraph, because the tree would leave it out.
_PARSER = MarkdownIt("commonmark").enable("table").disable(["inline", "reference"])
_PARSER.block.ruler.at("html_block", _comment_or_raw_html, {"alt": ["paragraph", "blockquote"]})


@dataclass(frozen=True)
class Passage:
    line: int
    text: str
    section: Section
    is_steps: bool = False
    # It was a list item, and its text lacks the bullet.
    is_item: bool = False

    @property
    def headings(self) -> tuple[str, ...]:
        return tuple(heading.title for heading in self.section)

    @property
    def topics(self) -> Section:
        """The headings that say something, as "CLAUDE.md" does not."""
        return tuple(each for each in self.section if each.title and not _FILE_NAME.fullmatch(each.title))

    def draft(self, name: str, **fields: str) -> EntryDraft:
        fields.setdefault("applies_when", condition_for("", self.topics) if self.topics else "")
        kind = Kind.WORKFLOW if self.is_steps else Kind.LESSON
        return EntryDraft(f"{name}, line {self.line}", self.text, None, kind=kind, **fields)


@dataclass
class _Section:
    headings: Section = ()
    # The heading's own node, and the blocks under it.
    node: SyntaxTreeNode | None = None
    blocks: list[SyntaxTreeNode] = field(default_factory=list)

    @property
    def level(self) -> int:
        return self.headings[-1].level if self.headings else 0


def passages(text: str) -> Iterator[Passage | LeftOut]:
    lines = text.split("\n")
    sections = _sections(SyntaxTreeNode(_PARSER.parse(text)))
    lead_in: list[SyntaxTreeNode] = []
    for position, (section, following) in enumerate(zip(sections, [*sections[1:], _Section()], strict=True)):
        if section.level >= max(following.level, 1) and not section.blocks:
            yield LeftOut("headings with nothing under them")
        reasons = [(block, _reason_to_leave_out(block, lines)) for block in section.blocks]
        yield from (LeftOut(what) for _, what in reasons if what)
        groups = _groups([block for block, what in reasons if not what], lines)
        if lead_in and section.node:
            first = [*lead_in, section.node, *(groups.pop(0) if groups else ())]
            yield from _split_group(first, lines, sections[position - 1].headings)
        # "Keep to these rules:" goes with the start of the subsection that it introduces.
        introduces = groups and following.level > section.level and following.blocks
        lead_in = groups.pop() if introduces and _is_lead_in(groups[-1][-1], lines) else []
        for group in groups:
            yield from _split_group(group, lines, section.headings)


def require_closed_code(text: str) -> None:
    """Refuse text that ends in an open code block. This needs the parser, as a list also ends a block."""
    last = next(reversed([token for token in _PARSER.parse(text) if token.map]), None)
    if last and last.map and last.type == "fence" and (last.content.strip() or last.info):
        closing = text.rstrip().rpartition("\n")[2].strip("> \t")
        if not closing.startswith(last.markup) or (closing.strip(last.markup[0]) and not last.content):
            raise plain_text.truncation_error(f"the block of code on line {last.map[0] + 1} is never closed")


def _sections(document: SyntaxTreeNode) -> list[_Section]:
    sections = [_Section()]
    for block in document.children:
        if block.type == "heading":
            heading = Heading.of(int(block.tag[1]), block.children[0].content)
            sections.append(_Section(enter(sections[-1].headings, heading), block))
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
    """Group each lead-in with the block after it, and code, a table or a reason with the text before it."""
    groups: list[list[SyntaxTreeNode]] = []
    for block in blocks:
        before = groups[-1][-1] if groups else None
        has_lead_in = before and _is_lead_in(before, lines)
        is_example = (
            before
            and block.type in _CODE_OR_TABLE
            and len(_original_text(groups[-1], lines)) < MAX_PASSAGE_LENGTH
        )
        if has_lead_in or is_example or (before and _SEQUEL.match(_original_text([block], lines))):
            groups[-1].append(block)
        else:
            groups.append([block])
    return groups


def _is_lead_in(block: SyntaxTreeNode, lines: list[str]) -> bool:
    text = _original_text([block], lines)
    if block.type in _LISTS:
        return text.endswith((":", "："))
    return block.type == "paragraph" and bool(
        text.rstrip("*_ ").endswith((":", "："))
        or re.fullmatch(r"\*\*[^*.!]+\*\*", text)
        or _OPENING_TAG.fullmatch(text.rpartition("\n")[2].strip())
    )


def _split_group(group: list[SyntaxTreeNode], lines: list[str], headings: Section) -> Iterator[Passage]:
    position = next((n for n, block in enumerate(group) if block.type in _LISTS), None)
    if position is None:
        yield Passage(_first_line(group[0]), _original_text(group, lines), headings)
        return
    lead, listing, after = group[:position], group[position], group[position + 1 :]
    is_steps = listing.type == "ordered_list"
    items = [[item] for item in listing.children]
    items[-1] += after
    words = sum(len(_WORD.findall(_original_text(item, lines))) for item in items)
    is_explained = any(block.type == "paragraph" for block in after)
    if lead or is_steps or is_explained or words < _MIN_WORDS * len(items):
        gap = "\n\n" if lead and lead[-1].type == "heading" else "\n"
        # Without its "Never:", an item would say the opposite. So only a list with no lead-in is cut up.
        is_whole = (lead or is_steps) and len(_original_text(group, lines)) <= _MAX_LIST_LENGTH
        for part in [[*listing.children, *after]] if is_whole else _pack_items(items, lines):
            text = gap.join(filter(None, (_original_text(lead, lines), _original_text(part, lines))))
            yield Passage(_first_line(part[0]), text, headings, is_steps)
    else:
        texts = ((item[0], without_bullet(_original_text(item, lines))) for item in items)
        yield from (
            Passage(_first_line(first), text, headings, is_item=True) for first, text in texts if text
        )


def _pack_items(items: list[list[SyntaxTreeNode]], lines: list[str]) -> list[list[SyntaxTreeNode]]:
    parts: list[list[SyntaxTreeNode]] = []
    for item in items:
        if parts and len(_original_text([*parts[-1], *item], lines)) <= MAX_PASSAGE_LENGTH:
            parts[-1] += item
        else:
            parts.append(list(item))
    return parts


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
    # A site's docs/agents.md or docs/gemini.md is about its subject, and is not instructions.
    is_a_page = (
        source.root and source.path.name.islower() and "docs" in source.path.relative_to(source.root).parts
    )
    return bool(NAMES.fullmatch(source.path.name)) and not is_a_page


def _without_synced_blocks(text: str) -> tuple[str, int]:
    """Blank the blocks, whose text is memory already. Line numbers do not change."""
    try:
        blocks = find_blocks(text).values()
    except FolderError as error:
        raise Invalid(str(error)) from error
    for block in reversed(blocks):
        text = text[: block.start] + "\n" * text.count("\n", block.start, block.end) + text[block.end :]
    return text, len(blocks)


def _folder_of(source: ImportSource) -> str:
    if Path(source.name) == source.path:
        return governed_folder(source.path, source.root)
    if source.root is None:
        # It was uploaded alone, so the folders above it are not the user's.
        return ""
    # An archive may wrap the whole repository in one folder, which then has instructions of its own.
    top, *others = source.root.iterdir()
    wraps = top.is_dir() and not others and any(NAMES.fullmatch(each.name) for each in top.iterdir())
    return folder_under(top if wraps else source.root, source.path.parent)


def find(source: ImportSource) -> StoreItems:
    text, blocks = _without_synced_blocks(plain_text.text_of(source))
    yield Synced("blocks that sync wrote", blocks)
    document = front_matter.parse(text)
    # GitHub Copilot calls them "applyTo".
    globs = globs_in(replace(document, fields={"globs": document.fields.get("applyTo")} | document.fields))
    text, blanked = _FRONT_MATTER.subn(lambda found: "\n" * found[0].count("\n"), text)
    require_closed_code(text)
    yield LeftOut("blocks of front matter", blanked)
    folder = _folder_of(source) if recognises(source) else ""
    scope = str(Scope(globs=globs)) if globs else folder_scope(folder)
    positions = map(Decimal, count(1))
    for each in passages(text):
        if isinstance(each, LeftOut):
            yield each
            continue
        levels = tuple(heading.level for heading in each.topics)
        place = Place(folder + source.path.name, next(positions), levels, each.is_item)
        yield each.draft(source.name, applies_when=condition_for(scope, each.topics), path=str(place))


FORMAT = store_format("markdown", "instructions in Markdown", recognises, find)
