"""Decides which column holds which field."""

import re
import shlex
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

from memoryreview.ingest.source import Options
from memoryreview.lib.errors import Invalid

# Each field's usual headers, in order of preference.
Synonyms = Mapping[str, Sequence[str]]

_MAX_HEADERS_SHOWN = 30
_SHARED: Synonyms = {
    "key": ("key", "id", "episode id", "run id", "case id", "test id", "trace id", "uuid"),
    "family": ("family", "task family"),
    "subject": ("subject", "subject id", "user id", "customer id", "end user"),
    "task": (
        *("task", "question", "input", "inputs", "prompt", "query", "instruction", "request", "problem"),
        *("user input", "user message", "user query", "task description", "problem statement", "goal"),
        "utterance",
    ),
    "messages": ("messages", "conversation", "transcript", "trajectory"),
    "expected": (
        *("expected", "expected answer", "expected output", "expected response", "expected result"),
        *("ground truth", "gold", "gold answer", "golden answer", "correct answer", "reference answer"),
        *("reference output", "ideal", "ideal answer"),
    ),
}
EPISODE: Synonyms = {
    **_SHARED,
    "session": ("session", "session id", "conversation id", "thread id"),
    "output": (
        *("output", "response", "actual", "actual output", "model output", "agent output", "agent response"),
        *("completion", "prediction", "reply", "final answer", "answer"),
    ),
    "outcome": (
        *("outcome", "success", "succeeded", "successful", "is success", "passed", "pass", "pass fail"),
        *("correct", "is correct", "resolved", "solved"),
    ),
    "score": ("score", "reward"),
    "feedback": ("feedback", "user feedback"),
    "receipt": ("receipt",),
    "occurred_at": (
        *("occurred at", "timestamp", "datetime", "created at", "started at", "start time", "date"),
        "run date",
    ),
    "metadata": ("metadata",),
}
CASE: Synonyms = {
    **_SHARED,
    "expected": (
        *_SHARED["expected"],
        *("answer", "target", "reference", "label", "solution", "output", "outputs", "response"),
    ),
    "tags": ("tags", "tag", "labels"),
    "guard": ("guard", "is guard"),
    "choices": ("choices",),
    "metadata": ("metadata",),
}


@lru_cache(maxsize=1024)
def normalise(header: str) -> str:
    """Normalise a header, so that "Expected answer", "expectedAnswer" and "EXPECTED_ANSWER:" are equal."""
    return re.sub(r"[\W_]+", "", header).casefold() or header.strip()


def find(headers: Collection[str], names: Sequence[str]) -> str | None:
    by_name = {normalise(header): header for header in reversed(list(headers))}
    return next((by_name[name] for name in map(normalise, names) if name in by_name), None)


def match(headers: Collection[str], synonyms: Synonyms, chosen: Mapping[str, str]) -> dict[str, str]:
    """Map each field to its header. The user's choices come first, and an empty choice skips the field."""
    found = {
        name: header for name, wanted in chosen.items() if wanted and (header := find(headers, [wanted]))
    }
    for name, usual in synonyms.items():
        free = [header for header in headers if header not in found.values()]
        if name not in chosen and (header := find(free, usual)):
            found[name] = header
    return found


def require(headers: Collection[str], synonyms: Synonyms, chosen: Mapping[str, str]) -> dict[str, str]:
    """Like `match`, but raise Invalid for an unknown field or header, or if no column holds the task."""
    for name, wanted in chosen.items():
        if name not in synonyms:
            raise Invalid(f"--column {name}: there is no such field. The fields are: {', '.join(synonyms)}.")
        if wanted and not find(headers, [wanted]):
            raise Invalid(f"--column {name}: no column is headed {wanted!r}. {_describe_headers(headers)}")
    found = match(headers, synonyms, chosen)
    if not has_tasks(found):
        raise _no_task_error(headers, found)
    return found


def with_family_header(options: Options, headers: Collection[str]) -> Options:
    """Return the options with --family-from spelt as in the file's header."""
    header = options.family_from and find(headers, [options.family_from])
    return replace(options, family_from=header) if header else options


def has_tasks(found: Mapping[str, str]) -> bool:
    return "task" in found or "messages" in found


def _no_task_error(headers: Collection[str], found: Mapping[str, str]) -> Invalid:
    example = next((header for header in headers if header not in found.values()), "HEADER")
    return Invalid(
        f"No header says which column holds the task. {_describe_headers(headers)} "
        f"Name it, as in --column {shlex.quote(f'task={example[:60]}')}."
    )


def _describe_headers(headers: Collection[str]) -> str:
    shown = [header[:60] for header in list(headers)[:_MAX_HEADERS_SHOWN]]
    return f"The headers are: {', '.join(shown) or 'none'}{', …' * (len(headers) > len(shown))}."
