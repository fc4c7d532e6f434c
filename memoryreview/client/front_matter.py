"""Reads and writes the front matter of a Markdown file."""

import re
import sys
from dataclasses import dataclass
from typing import Any

import yaml

_FRONT_MATTER = re.compile(r"---[ \t]*\n(.*?\n)??---[ \t]*(?:\n|\Z)", re.DOTALL)
# A field's line, and those up to the next field.
_FIELD = re.compile(r"^([\w-]+):(.*\n(?:(?![\w-]+:).*\n)*)", re.MULTILINE)


@dataclass(frozen=True)
class Document:
    # Strings, and lists and mappings of them.
    fields: dict[str, Any]
    # Each field's own lines.
    sources: dict[str, str]
    body: str

    def text(self, name: str) -> str:
        value = self.fields.get(name)
        return value.strip() if isinstance(value, str) else ""

    @property
    def trimmed_body(self) -> str:
        """The body, without the spaces that editors add to or take from the ends of lines."""
        return "\n".join(line.rstrip() for line in self.body.split("\n")).lstrip("\n")


def parse(content: str) -> Document:
    content = content.removeprefix("\ufeff").replace("\r\n", "\n")
    found = _FRONT_MATTER.match(content)
    fields = list(_FIELD.finditer(found[1] or "")) if found else []
    # With no fields between them, the two lines were horizontal rules, not front matter.
    body = content[found.end() :] if found and fields else content
    return Document(
        {field[1]: _value(field) for field in fields},
        {field[1]: field[0] for field in fields},
        body.lstrip("\n").rstrip(),
    )


def _value(field: re.Match[str]) -> Any:
    """Read each field by itself, because `description: Lint: strict` and `globs: *.ts` are not YAML."""
    try:
        # This loader makes only strings, so that "name: no" is not false.
        return yaml.load(field[0], yaml.BaseLoader)[field[1]]
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError, TypeError, KeyError):
        stripped = (line.strip() for line in field[2].split("\n"))
        lines = [line for line in stripped if line and not line.startswith("#")]
        is_list = all(line.startswith("- ") for line in lines)
        return [line[2:].strip() for line in lines] if is_list else " ".join(lines)


def field(name: str, value: str) -> str:
    """Return a field on one line, so that its value cannot end the front matter or add a field."""
    style = None if value.isprintable() else '"'
    dumped = yaml.safe_dump(value, default_style=style, allow_unicode=True, width=sys.maxsize)
    return f"{name}: {dumped.splitlines()[0]}\n"
