"""A SKILL.md, a Cursor rule, or a file in .claude/rules. Each is one entry, as an agent loads it whole."""

import re
from functools import partial
from pathlib import PurePath

from memoryreview.client import front_matter
from memoryreview.client.rule_files import CLAUDE_RULES, CURSOR, SKILL_FILE, SKILLS, RuleFormat
from memoryreview.client.sync.markers import take_state
from memoryreview.ingest.formats.stores import plain_text
from memoryreview.ingest.formats.stores.build_store import EntryDraft, StoreItems, Synced, store_format
from memoryreview.ingest.formats.stores.markdown import NAMES, require_closed_code
from memoryreview.ingest.records import LeftOut
from memoryreview.ingest.source import ImportSource
from memoryreview.vocabulary import Kind

_OPENS_FRONT_MATTER = re.compile(r"---[ \t]*\n[\w-]+:")
_RULES_FOLDER = re.compile(r"/\.(?P<agent>claude|cursor)/rules/(?P<name>.+)")


def _is_skill(source: ImportSource) -> bool:
    # "skill.md" could be any page about skills.
    if source.path.name.lower() != SKILL_FILE.lower():
        return False
    return source.path.name == SKILL_FILE or "description" in front_matter.parse(source.head.lstrip()).fields


def _is_cursor_rule(source: ImportSource) -> bool:
    if source.path.suffix.lower() == CURSOR.suffix:
        return True
    return _owner(source) == "cursor" or (not _owner(source) and "alwaysApply" in _fields(source))


def _is_claude_rule(source: ImportSource) -> bool:
    # A page of a static site may have "paths" too, beside fields that no rule has.
    has_paths = "paths" in (fields := _fields(source)) and fields <= {"paths", "description"}
    return _owner(source) == "claude" or (not _owner(source) and has_paths)


def _owner(source: ImportSource) -> str | None:
    """Return the agent whose folder of rules holds this Markdown file."""
    found = _RULES_FOLDER.search(source.path.absolute().as_posix())
    return found["agent"] if found and _is_page(source) else None


def _fields(source: ImportSource) -> set[str]:
    if not _is_page(source) or NAMES.fullmatch(source.path.name):
        return set()
    return set(front_matter.parse(source.head.lstrip()).fields)


def _is_page(source: ImportSource) -> bool:
    return source.path.suffix.lower() == ".md" and not _is_skill(source)


def _find(format: RuleFormat, source: ImportSource) -> StoreItems:
    text, stamp = take_state(plain_text.text_of(source).lstrip())
    if stamp:
        yield Synced("files that sync wrote")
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
    nested = _RULES_FOLDER.search(source.path.absolute().as_posix())
    name = nested["name"] if nested and ".." not in nested["name"] else source.path.name
    return re.sub(r"[^\w. /-]", "-", name.removesuffix(PurePath(name).suffix)) + format.suffix


FORMATS = (
    store_format("skill", "a skill", _is_skill, partial(_find, SKILLS)),
    store_format("cursor-rule", "a Cursor rule", _is_cursor_rule, partial(_find, CURSOR)),
    store_format("claude-rule", "a Claude Code rule", _is_claude_rule, partial(_find, CLAUDE_RULES)),
)
