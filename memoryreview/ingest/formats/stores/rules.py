"""A SKILL.md, a Cursor rule, or a file in .claude/rules. Each is one entry, as an agent loads it whole."""

import re
from functools import partial
from pathlib import PurePath

from memoryreview.client import front_matter
from memoryreview.client.rule_files import CLAUDE_RULES, CURSOR, SKILL_FILE, SKILLS, RuleFormat
from memoryreview.client.sync.markers import take_state
from memoryreview.ingest.formats.stores import plain_text
from memoryreview.ingest.formats.stores.build_store import EntryDraft, StoreItems, store_format
from memoryreview.ingest.formats.stores.markdown import NAMES, require_closed_code
from memoryreview.ingest.records import LeftOut
from memoryreview.ingest.source import ImportSource
from memoryreview.vocabulary import Kind

_OPENS_FRONT_MATTER = re.compile(r"---[ \t]*\n[\w-]+:")


def _is_skill(source: ImportSource) -> bool:
    return source.path.name.lower() == SKILL_FILE.lower()


def _is_cursor_rule(source: ImportSource) -> bool:
    return source.path.suffix.lower() == CURSOR.suffix


def _is_claude_rule(source: ImportSource) -> bool:
    if source.path.suffix.lower() != CLAUDE_RULES.suffix or NAMES.fullmatch(source.path.name):
        return False
    in_folder = "/.claude/rules/" in source.path.absolute().as_posix()
    return in_folder or "paths" in front_matter.parse(plain_text.text_head(source).lstrip()).fields


def _find(format: RuleFormat, source: ImportSource) -> StoreItems:
    text, stamp = take_state(plain_text.text_of(source).lstrip())
    if stamp:
        yield LeftOut("files that sync wrote")
        return
    document = front_matter.parse(text)
    if not document.fields and _OPENS_FRONT_MATTER.match(text):
        raise plain_text.truncation_error("it ends inside its front matter")
    require_closed_code(text)
    others = document.fields.keys() - set(format.fields)
    yield LeftOut("fields of front matter that are not about scope", len(others))
    if document.body:
        path = format.prefix + _name(format, source, document)
        kind = Kind.WORKFLOW if format is SKILLS else Kind.LESSON
        condition = format.read_condition(document)
        yield EntryDraft(
            source.name,
            document.trimmed_body,
            raw=text,
            key=path,
            path=path,
            kind=kind,
            applies_when=condition,
        )


def _name(format: RuleFormat, source: ImportSource, document: front_matter.Document) -> str:
    """Return the file's path inside its folder of skills or rules."""
    if format is SKILLS:
        name = (
            document.text("name") or PurePath(source.name).parent.name or source.path.absolute().parent.name
        )
        return ("-".join(re.findall(r"[^\W_]+", name.lower()))[:64] or "skill") + format.suffix
    nested = re.search(r"/\.(?:claude|cursor)/rules/(.+)", source.path.absolute().as_posix())
    return re.sub(r"[^\w. /-]", "-", nested[1] if nested and ".." not in nested[1] else source.path.name)


FORMATS = (
    store_format("skill", "a skill", _is_skill, partial(_find, SKILLS)),
    store_format("cursor-rule", "a Cursor rule", _is_cursor_rule, partial(_find, CURSOR)),
    store_format("claude-rule", "a Claude Code rule", _is_claude_rule, partial(_find, CLAUDE_RULES)),
)
