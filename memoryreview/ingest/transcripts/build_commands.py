"""Recognises a shell command that runs tests or a build."""

import re
import shlex
from typing import NamedTuple

_OPERATORS = "();|&\n"
_REDIRECTION = re.compile(r"\d?>&\d|&>|\\\n")
# Words that only start another program, with their options and any variables or time limit.
_LAUNCHERS = re.compile(
    r"""(?:(?: \w+=\S* | -\S+ | \d+[smh]?
          | (?:\S*/)?(?:sudo|env|time|timeout|npx|bunx|uvx|python[\d.]*|bash|sh)
          | (?!p?npm\ run|yarn\ run|bun\ run)\S+\ (?:run|exec)
         )\ )*""",
    re.VERBOSE,
)
_RUNNER = re.compile(
    r"""(?:\S*/)?(?:
        (?:pytest|unittest|tox|nox|jest|vitest|mocha|rspec|phpunit|ctest|tsc|ninja|xcodebuild
          | [\w.-]*(?<![a-z])(?:tests?|build)(?![a-z])[\w.-]*\.(?:sh|py))(?:\ |$)
      | make(?:\ -\S+)*$
      | (?:make|just|npm|pnpm|yarn|bun|deno|node|cargo|go|dotnet|mvnw?|gradlew?|bazel|cmake|mix|swift
          |rake|rails|playwright|manage\.py)
        (?:\ (?:-\S+|run|clean))*\ -*(?:tests?|build|check|verify|package|all)\b)""",
    re.VERBOSE,
)
_RUNS_NOTHING = {"--help", "-h", "--version", "--collect-only", "--co", "--dry-run", "--list"}


class TestCommand(NamedTuple):
    # Whether the whole line's exit code shows that the tests passed, and that they failed.
    proves_pass: bool
    proves_failure: bool


def find_test_command(line: str) -> TestCommand | None:
    """Look for the last test or build among the commands of a line."""
    parts = _split(line)
    for position, (words, _) in reversed(list(enumerate(parts))):
        text = " ".join(words)
        launched = text[_LAUNCHERS.match(text).end() :]  # type: ignore[union-attr]
        if _RUNNER.match(launched) and _RUNS_NOTHING.isdisjoint(words):
            after = [operator for _, operator in parts[position:-1]]
            if parts[-1][1] == "&":
                return None
            return TestCommand(all(operator == "&&" for operator in after), not after)
    return None


def _split(line: str) -> list[tuple[list[str], str]]:
    """Return each command's words, with the operator that follows it."""
    # A here-document is data.
    shell = shlex.shlex(
        _REDIRECTION.sub(" ", line.partition("<<")[0][:5000]), posix=True, punctuation_chars=_OPERATORS
    )
    shell.whitespace, shell.whitespace_split = " \t\r", True
    parts, words = [], []
    try:
        for token in shell:
            if token.strip(_OPERATORS):
                words.append(token)
            elif words:
                parts.append((words, token.strip("()\n")))
                words = []
    except ValueError:
        return []
    return [*parts, (words, "")] if words else parts
