"""Turns each memory tool command into a reply and a list of writes, without any network call."""

from collections.abc import Sequence
from dataclasses import dataclass

from anthropic.tools import ToolError
from anthropic.types.beta import BetaMemoryTool20250818Command as Command
from pydantic import ValidationError

from memoryreview.adapters.claude_files import (
    EMPTY,
    ROOT,
    Step,
    Tree,
    format_file,
    format_listing,
    is_under,
    number_lines,
    relative_path,
)
from memoryreview.client import File

Seen = dict[str, int | None]
_CONTEXT_LINES = 2


@dataclass(frozen=True)
class Plan:
    reply: str
    steps: Sequence[Step] = ()


def plan(unchecked: Command, files: list[File], seen: Seen) -> Plan:
    command, folder = _validate(unchecked), _Folder(Tree(files), seen)
    match command.command:
        case "view":
            return folder.view(relative_path(command.path), command.view_range)
        case "create":
            return folder.create(relative_path(command.path), command.file_text)
        case "str_replace":
            return folder.replace(relative_path(command.path), command.old_str, command.new_str)
        case "insert":
            return folder.insert(relative_path(command.path), command.insert_line, command.insert_text)
        case "delete":
            return folder.delete(relative_path(command.path))
        case "rename":
            return folder.rename(relative_path(command.old_path), relative_path(command.new_path))


def _validate(command: Command) -> Command:
    """Validate the command, because the SDK passes on whatever the model wrote."""
    fields = command.to_dict(warnings=False)
    # Claude leaves `new_str` out to delete `old_str`, though the SDK's type requires it.
    if command.command == "str_replace" and fields.get("new_str") is None:
        fields["new_str"] = ""
    try:
        return type(command).model_validate(fields)
    except ValidationError as error:
        problems = "; ".join(f"`{each['loc'][0]}`: {each['msg']}" for each in error.errors())
        raise ToolError(f"Invalid `{command.command}` command. {problems}.") from error


@dataclass(frozen=True)
class _Folder:
    tree: Tree
    seen: Seen

    def view(self, path: str, lines: list[int] | None) -> Plan:
        if path not in self.tree.files and self.tree.is_folder(path):
            return Plan(format_listing(path, self.tree.under(path)))
        file = self.tree.file(path)
        if lines and len(lines) != 2:
            raise ToolError(
                "Invalid `view_range` parameter. It should be [first, last]; -1 is the last line."
            )
        if file.memory:
            self.seen[file.memory] = file.version
        return Plan(format_file(file, *lines or (1, -1)))

    def create(self, path: str, text: str) -> Plan:
        if path not in self.tree.files or self.tree.files[path].state != EMPTY:
            self.tree.require_free(path)
        return Plan(f"File created at: {ROOT}/{path}", [Step(path, text)])

    def replace(self, path: str, old: str, new: str) -> Plan:
        file = self._require_editable(self.tree.file(path))
        line = _line_of_unique_match(file, old)
        text = file.text.replace(old, new)
        snippet = number_lines(text, line - _CONTEXT_LINES, line + _CONTEXT_LINES)
        reply = "The memory file has been edited. Here is the snippet showing the change (with line numbers):"
        return Plan(f"{reply}\n{snippet}", [Step(path, text, file.version)])

    def insert(self, path: str, after: int, text: str) -> Plan:
        file = self._require_editable(self.tree.file(path))
        lines = file.text.removesuffix("\n").split("\n") if file.text else []
        if not 0 <= after <= len(lines):
            raise ToolError(
                f"Invalid `insert_line` parameter: {after}. It should be within the range [0, {len(lines)}]."
            )
        lines.insert(after, text.rstrip("\n"))
        edited = "\n".join(lines).removesuffix("\n") + "\n"
        return Plan(f"The file {ROOT}/{path} has been edited.", [Step(path, edited, file.version)])

    def delete(self, path: str) -> Plan:
        steps = [Step(file.path, None, file.version) for file in self._all_at(path)]
        return Plan(f"Deleted {ROOT}/{path}", steps)

    def rename(self, old: str, new: str) -> Plan:
        files = self._all_at(old)
        self.tree.require_free(new)
        if is_under(new, old):
            raise ToolError(f"{ROOT}/{old} cannot be moved into itself.")
        steps = [
            Step(new + file.path.removeprefix(old), file.text, file.version, file.path) for file in files
        ]
        if held := self.tree.deleting & {step.path for step in steps}:
            raise ToolError(f"{ROOT}/{min(held)} keeps its name until its deletion is reviewed.")
        return Plan(f"Renamed {ROOT}/{old} to {ROOT}/{new}", steps)

    def _all_at(self, path: str) -> list[File]:
        if not path:
            raise ToolError(f"{ROOT} itself cannot be deleted or renamed.")
        return [self._require_editable(file) for file in self.tree.at(path)]

    def _require_editable(self, file: File) -> File:
        if file.state == "example":
            raise ToolError(f"{ROOT}/{file.path} is a past episode, which is never changed.")
        if file.memory and self.seen.get(file.memory, file.version) != file.version:
            raise ToolError(f"{ROOT}/{file.path} has been reviewed since you viewed it. View it again first.")
        return file


def _line_of_unique_match(file: File, old: str) -> int:
    """Return the line on which `old` begins. Raise unless it occurs exactly once."""
    if not old:
        raise ToolError("No replacement was performed, old_str is empty.")
    line, lines = 1, []
    for before in file.text.split(old)[:-1]:
        line += before.count("\n")
        lines.append(line)
        line += old.count("\n")
    if not lines:
        raise ToolError(
            f"No replacement was performed, old_str `{old}` did not appear verbatim in {ROOT}/{file.path}."
        )
    if len(lines) > 1:
        raise ToolError(
            f"No replacement was performed. Multiple occurrences of old_str `{old}` in lines: "
            f"{', '.join(map(str, dict.fromkeys(lines)))}. Please ensure it is unique"
        )
    return lines[0]
