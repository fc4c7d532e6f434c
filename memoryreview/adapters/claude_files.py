"""The server's flat list of files, seen as the tree under /memories."""

from collections.abc import Iterable
from dataclasses import dataclass

from anthropic.tools import ToolError

from memoryreview.client import File
from memoryreview.lib.text.cleaning import clean_name

ROOT = "/memories"
SCRATCH, EXAMPLES = "scratch", "examples"


@dataclass(frozen=True)
class Step:
    """One write to the server. With no text, it deletes."""

    path: str
    text: str | None
    version: int | None = None
    rename_from: str | None = None


def inside(path: str) -> str:
    """The path below /memories, as the server spells it. The root is the empty string."""
    if path != ROOT and not path.startswith(f"{ROOT}/"):
        raise ToolError(f"Path must start with {ROOT}, got: {path}")
    parts = [part for part in path.removeprefix(ROOT).split("/") if part not in ("", ".")]
    for part in parts:
        # Nothing here decodes a path, but whatever it is exported to might.
        plain = part.lower().replace("%2e", ".").replace("%2f", "\\").replace("%5c", "\\")
        if not plain.strip(". ") or "\\" in plain or not plain.isprintable():
            raise ToolError(f'A path must stay inside {ROOT}, with no "..", "\\" or control, got: {path}')
    return "/".join(map(clean_name, parts))


def is_under(path: str, folder: str) -> bool:
    return not folder or path.startswith(f"{folder}/")


class Tree:
    def __init__(self, listed: Iterable[File]) -> None:
        everything = {file.path: file for file in listed}
        self.files = {path: file for path, file in everything.items() if file.state != "deleting"}
        self.deleting = everything.keys() - self.files.keys()

    def file(self, path: str) -> File:
        if path in self.files:
            return self.files[path]
        if self.is_folder(path):
            raise ToolError(f"The path {ROOT}/{path} is a directory, not a file.")
        why = " Its deletion awaits review." if path in self.deleting else ""
        raise ToolError(f"The path {ROOT}/{path} does not exist.{why} Please provide a valid path.")

    def under(self, folder: str) -> list[File]:
        return [file for path, file in self.files.items() if is_under(path, folder)]

    def is_folder(self, path: str) -> bool:
        return path in ("", SCRATCH) or bool(self.under(path))

    def at(self, path: str) -> list[File]:
        """The file, or all that is in the folder."""
        return self.under(path) if path not in self.files and self.is_folder(path) else [self.file(path)]

    def require_free(self, path: str) -> None:
        if path in self.files or self.is_folder(path):
            raise ToolError(f"The path {ROOT}/{path} already exists. Edit it, or choose another name.")
        if path.partition("/")[0] == EXAMPLES:
            raise ToolError(f"{ROOT}/{EXAMPLES} is kept for past episodes. Choose another name.")
        for other in self.files:
            if is_under(path, other):
                raise ToolError(f"The path {ROOT}/{other} is a file, not a directory.")
