"""Shows the server's flat list of files to the model as a tree under /memories.

Listings and line numbers have the same format as in the SDK's own memory tool.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from anthropic.tools import ToolError

from memoryreview.client import Error, File, Proposal, Unavailable
from memoryreview.lib.text.cleaning import clean_name, is_blank

ROOT = "/memories"
SCRATCH, EXAMPLES = "scratch", "examples"
# The state of a file in `EmptyFiles`.
EMPTY = "empty"
_NO_FIELDS = dict.fromkeys(File.model_fields) | {"state": EMPTY, "kind": "context"}


@dataclass(frozen=True)
class Step:
    """One write to the server. A step with no text deletes the file."""

    path: str
    text: str | None
    version: int | None = None
    rename_from: str | None = None


def relative_path(path: str) -> str:
    """Validate a path, and return the part below /memories. The root is the empty string."""
    if path != ROOT and not path.startswith(f"{ROOT}/"):
        raise ToolError(f"Path must start with {ROOT}, got: {path}")
    parts = [part for part in path.removeprefix(ROOT).split("/") if part not in ("", ".")]
    for part in parts:
        # Check percent-encoded forms too, because a tool that reads an export might decode them.
        plain = part.lower().replace("%2e", ".").replace("%2f", "\\").replace("%5c", "\\")
        if not plain.strip(". ") or "\\" in plain or not plain.isprintable():
            raise ToolError(f'A path must stay inside {ROOT}, with no "..", "\\" or control, got: {path}')
    return "/".join(map(clean_name, parts))


def is_under(path: str, folder: str) -> bool:
    return not folder or path.startswith(f"{folder}/")


class EmptyFiles:
    """The files that the model has created and not yet filled. A proposal needs text, so they wait here."""

    def __init__(self) -> None:
        self._files: dict[str, File] = {}

    def beside(self, listed: list[File]) -> list[File]:
        """Return the server's files and these. One that the server now has is no longer empty."""
        for file in listed:
            if file.state != "deleting":
                self._files.pop(file.path, None)
        return [*listed, *self._files.values()]

    def take(self, step: Step, files: list[File]) -> bool:
        """Apply the step and return True, if it concerns only an empty file."""
        source = step.rename_from or step.path
        if step.text is None:
            return self._files.pop(source, None) is not None
        if not is_blank(step.text) or (is_under(source, SCRATCH) and source not in self._files):
            return False
        if any(file.path == source and file.state not in (EMPTY, "deleting") for file in files):
            return False
        self._files.pop(source, None)
        fields = {"path": step.path, "text": step.text, "updated_at": datetime.now(UTC)}
        self._files[step.path] = File.model_validate(_NO_FIELDS | fields)
        return True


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
        """Return the file at the path, or every file in the folder at the path."""
        return self.under(path) if path not in self.files and self.is_folder(path) else [self.file(path)]

    def require_free(self, path: str) -> None:
        if path in self.files or self.is_folder(path):
            raise ToolError(f"The path {ROOT}/{path} already exists. Edit it, or choose another name.")
        if path.partition("/")[0] == EXAMPLES:
            raise ToolError(f"{ROOT}/{EXAMPLES} is kept for past episodes. Choose another name.")
        for other in self.files:
            if is_under(path, other):
                raise ToolError(f"The path {ROOT}/{other} is a file, not a directory.")


Done = Sequence[tuple[Step, Proposal | None]]

_DEPTH = 2
_CONDITIONS = {"applies_when": "Applies when", "not_when": "Not when", "invalid_if": "Invalid if"}
_USE_SCRATCH = f"Keep task progress in {ROOT}/{SCRATCH}/, which needs no review and lasts for this session."
_REVIEW_NOTE = f"What you write to memory is reviewed before any other session sees it. {_USE_SCRATCH}"
_PENDING = (
    "This awaits review: only this session sees the change, and it is not memory unless it is approved. "
    "Further edits to a file revise the same proposal."
)
_STATUS_LABELS = {
    "pending": "unreviewed: your change awaits review",
    EMPTY: "empty: it is proposed once it has text",
    "scratch": "unreviewed: this session's scratch",
    "example": "a past episode, read-only",
}


def format_listing(folder: str, files: list[File]) -> str:
    sizes = Counter({f"{SCRATCH}/": 0} if not folder else {})
    for file in files:
        for shown in _listed_paths(file.path, folder):
            sizes[shown] += len(file.text.encode())
    labels = {file.path: f"\t({status})" for file in files if (status := _status_label(file))}
    top = f"{ROOT}/{folder}".rstrip("/")
    lines = [
        f"Here're the files and directories up to {_DEPTH} levels deep in {top}, excluding hidden items:",
        f"{_size(sum(len(file.text.encode()) for file in files))}\t{top}",
        *(f"{_size(size)}\t{ROOT}/{path}{labels.get(path, '')}" for path, size in sorted(sizes.items())),
    ]
    return "\n".join([*lines, "", _REVIEW_NOTE])


def format_file(file: File, first: int, last: int) -> str:
    """Show a file. Its conditions get no line numbers, because they are not part of the editable text."""
    notes = [f"Status: {status}."] if (status := _status_label(file)) else []
    if file.state == "approved":
        notes.append(f"Kind: {file.kind}. Confidence: {file.confidence:.2g}.")
    notes += [
        f"{label}: {' '.join(value.split())}"
        for name, label in _CONDITIONS.items()
        if (value := getattr(file, name))
    ]
    heading = f"Here's the content of {ROOT}/{file.path} with line numbers:"
    return "\n".join([heading, number_lines(file.text, first, last), "", *notes])


def number_lines(text: str, first: int, last: int) -> str:
    first = max(first, 1)
    lines = text.split("\n")[first - 1 : None if last == -1 else last]
    return "\n".join(f"{number:>6}\t{line}" for number, line in enumerate(lines, first))


def success_reply(reply: str, done: Done) -> str:
    """Add to the reply whether the writes await review."""
    if not done:
        return reply
    proposals = [proposal for _, proposal in done if proposal]
    if any(proposal.state == "pending" for proposal in proposals):
        return "\n".join([reply, "", _PENDING, *_findings(done), _USE_SCRATCH])
    if proposals:
        states = " or ".join(sorted({proposal.state for proposal in proposals}))
        return f"{reply}\n\nIt has been reviewed already, and was {states}."
    if all(is_under(step.path, SCRATCH) for step, _ in done):
        return f"{reply}\n\nScratch files last only for this session."
    return f"{reply}\n\nApproved memory is as it was, so nothing of this awaits review."


def failure_reply(error: Error, done: Done) -> str:
    # The client's own message has the server's address, which the model has no use for.
    cause = "Memory cannot be reached just now." if isinstance(error, Unavailable) else f"Refused: {error}"
    if not done:
        return cause
    return success_reply(
        f"{cause} Only these were done: {', '.join(f'{ROOT}/{s.path}' for s, _ in done)}.", done
    )


def _findings(done: Done) -> Iterator[str]:
    for step, proposal in done:
        for finding in proposal.findings if proposal else ():
            yield f"Finding on {ROOT}/{step.path} ({finding.severity}, {finding.check}): {finding.message}"
        for comment in proposal.comments if proposal else ():
            yield f"A reviewer asks of {ROOT}/{step.path}: {comment['text']}"


def _status_label(file: File) -> str | None:
    return _STATUS_LABELS.get(file.state) or ("unverified" if file.status == "tentative" else None)


def _listed_paths(path: str, folder: str) -> Iterator[str]:
    """Yield the file's parent folders and the file itself, down to a listing's depth."""
    parts, start = path.split("/"), len(folder.split("/")) if folder else 0
    for end, part in enumerate(parts[start : start + _DEPTH], start + 1):
        if part.startswith("."):
            return
        yield "/".join(parts[:end]) + ("/" if end < len(parts) else "")


def _size(size: int) -> str:
    for unit, scale in (("M", 1024**2), ("K", 1024)):
        if size >= scale:
            return f"{size / scale:.1f}".removesuffix(".0") + unit
    return f"{size}B"
