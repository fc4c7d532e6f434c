"""A CLAUDE.md, an AGENTS.md, or any other file of instructions in Markdown."""

import re

from memoryreview.ingest.formats.stores import whole
from memoryreview.ingest.formats.stores.drafts import Found, store_format
from memoryreview.ingest.formats.stores.passages import Passage, passages, require_closed_code
from memoryreview.ingest.records import LeftOut
from memoryreview.ingest.source import Source

# With room for "CLAUDE.local.md", "AGENTS (1).md", and the "AGENTS.md.txt" that Notepad makes.
NAMES = re.compile(
    r"(?:(?:claude|agents?|gemini)(?:\.\w+| ?\(\d+\))?|(?-i:CLAUDE|AGENTS)[-_ ].+|copilot-instructions)"
    r"\.md(?:\.txt)?|\.(?:cursor|windsurf|cline)rules",
    re.IGNORECASE,
)
_FRONT_MATTER = re.compile(r"\A---[ \t]*\n[\w-]+:.*?\n---[ \t]*$", re.DOTALL | re.MULTILINE)


def recognises(source: Source) -> bool:
    return bool(NAMES.fullmatch(source.path.name))


def find(source: Source) -> Found:
    text, blanked = _FRONT_MATTER.subn(lambda found: "\n" * found[0].count("\n"), whole.text_of(source))
    require_closed_code(text)
    yield LeftOut("blocks of front matter", blanked)
    yield from (each.draft(source.name) if isinstance(each, Passage) else each for each in passages(text))


FORMAT = store_format("markdown", "instructions in Markdown", recognises, find)
