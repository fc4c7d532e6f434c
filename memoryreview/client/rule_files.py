"""Skills, Cursor's rules and Claude Code's: files that hold one rule, with its scope in front matter."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import PurePosixPath

from .front_matter import Document, field
from .scopes import Scope

SKILL_FILE = "SKILL.md"
# The limit in the Agent Skills specification.
_DESCRIPTION_CHARACTERS = 1024
# A comma inside braces, as in *.{ts,tsx}, separates nothing.
_GLOB = re.compile(r"(?:\{[^{}]*\}|[^,])+")
# A bare glob is not YAML, so the comment after one is still there.
_COMMENT = re.compile(r"\s#\s.*")


@dataclass(frozen=True)
class RuleFormat:
    name: str
    # The path of a memory that was imported from such a file is this, then the file's name in its folder.
    prefix: str
    # What follows the rule's name in that of its file.
    suffix: str
    # The names that sync may write.
    names: re.Pattern[str]
    # The fields that say the name and the scope. Any other belongs to the file, not to the memory.
    fields: tuple[str, ...]
    read_condition: Callable[[Document], str]
    # Takes the file's name and a condition.
    write_fields: Callable[[str, str], str]


def globs_in(document: Document) -> tuple[str, ...]:
    value = document.fields.get("globs") or document.fields.get("paths")
    if isinstance(value, str):
        value = _COMMENT.sub("", value)
        value = _GLOB.findall(value[1:-1] if value.startswith("[") and value.endswith("]") else value)
    listed = value if isinstance(value, list) else []
    globs = (_COMMENT.sub("", each).strip().strip("\"'") for each in listed if isinstance(each, str))
    return tuple(filter(None, globs))


def _write_skill(name: str, condition: str) -> str:
    if len(condition) > _DESCRIPTION_CHARACTERS:
        condition = condition[: _DESCRIPTION_CHARACTERS - 1] + "…"
    return field("name", PurePosixPath(name).parent.name) + field("description", condition)


def _read_cursor(document: Document) -> str:
    always = document.text("alwaysApply").lower() == "true"
    return str(Scope(document.text("description"), globs_in(document), always))


def _write_cursor(name: str, condition: str) -> str:
    scope = Scope.parse(condition)
    description = field("description", scope.description) if scope.description else "description:\n"
    # Cursor's own files have bare globs, although that is not always YAML.
    globs = f"globs: {','.join(scope.globs)}".rstrip()
    return f"{description}{globs}\nalwaysApply: {json.dumps(scope.always)}\n"


def _read_claude_rule(document: Document) -> str:
    globs = globs_in(document)
    return str(Scope(globs=globs, always=not globs))


def _write_claude_rule(name: str, condition: str) -> str:
    lines = [f"  - {json.dumps(glob, ensure_ascii=False)}\n" for glob in Scope.parse(condition).globs]
    return "".join(["paths:\n", *lines]) if lines else ""


_NESTED_NAME = r"(?:\w[\w. -]{0,63}/){0,4}\w[\w. -]{0,63}"

SKILLS = RuleFormat(
    "skills",
    "skills/",
    f"/{SKILL_FILE}",
    re.compile(r"(?=[^/]{1,64}/)[a-z0-9]+(?:-[a-z0-9]+)*/SKILL\.md"),
    ("name", "description"),
    lambda document: document.text("description"),
    _write_skill,
)
CURSOR = RuleFormat(
    "cursor",
    "rules/",
    ".mdc",
    re.compile(rf"{_NESTED_NAME}\.mdc"),
    ("description", "globs", "alwaysApply"),
    _read_cursor,
    _write_cursor,
)
CLAUDE_RULES = RuleFormat(
    "claude-rules",
    "rules/",
    ".md",
    re.compile(rf"{_NESTED_NAME}\.md"),
    ("paths",),
    _read_claude_rule,
    _write_claude_rule,
)
RULE_FORMATS = {each.name: each for each in (SKILLS, CURSOR, CLAUDE_RULES)}
