"""Says in a condition when a coding agent loads a rule, and reads that back."""

import re
from dataclasses import dataclass
from pathlib import Path

ALWAYS = "Always"
_BY_NAME = "When asked for by name"
# No line break of any kind, as a glob is written into front matter unquoted.
_GLOB = r"`[^`\x00-\x1f\x85\u2028\u2029]+`"
_ENDING = re.compile(
    rf"(?:\A| — )(?:(?P<always>always)|for files matching (?P<globs>{_GLOB}(?:, {_GLOB})*))\.?\Z",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Scope:
    description: str = ""
    globs: tuple[str, ...] = ()
    always: bool = False

    @classmethod
    def parse(cls, condition: str) -> "Scope":
        if ending := _ENDING.search(condition):
            globs = re.findall(r"`([^`]+)`", ending["globs"] or "")
            return cls(condition[: ending.start()], tuple(globs), bool(ending["always"]))
        return cls("" if condition == _BY_NAME else condition)

    def __str__(self) -> str:
        files = ", ".join(f"`{glob}`" for glob in self.globs)
        ending = "always" if self.always else files and f"for files matching {files}"
        if self.description and ending:
            return f"{self.description} — {ending}"
        return self.description or ending[:1].upper() + ending[1:] or _BY_NAME


def governed_folder(file: Path, named: Path | None = None) -> str:
    """Return the folder whose files an AGENTS.md is for, such as "payments/", or "" for a whole repository.

    Outside a git repository, the root is the folder that the user `named`, or else the working directory.
    """
    folder = file.parent.resolve()
    root = next((each for each in (folder, *folder.parents) if (each / ".git").exists()), None)
    root = root or (named.resolve() if named else folder if file.is_absolute() else Path.cwd())
    return folder_under(root, folder)


def folder_under(root: Path, folder: Path) -> str:
    relative = folder.relative_to(root).parts if folder.is_relative_to(root) else ()
    # .claude/CLAUDE.md is for the folder above it.
    return re.sub(r"(?<![^/])\..*", "", "".join(f"{part}/" for part in relative))


def folder_scope(folder: str) -> str:
    return folder and str(Scope(globs=(f"{folder}**",)))
