"""Decides whether a tool's result is an error, and picks the line that says what went wrong."""

import json
import re
from typing import Any

from memoryreview.lib.text.cleaning import clean
from memoryreview.lib.text.conversation import Turn, as_text

_MAX_LINE = 300
_NO_MESSAGE = "an error with no message"
# Of a long output, only this many characters at each end are read.
_END_CHARACTERS = 4000
_MAX_JSON_CHARACTERS = 50_000
_MARKUP = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|</?(?:\w+_)?error>")
_EXIT_CODE = re.compile(
    r"\W*(?:(?:the )?(?:process|command) \w+ with )?(?:exit(?:ed with)?[ _]?)?"
    r"(?<!^)(?:code|status)\W+(-?\d+)\W*",
    re.IGNORECASE,
)
# A labelled line, such as "Error: …", "npm ERR! …" or "bash: x: command not found". "Errors: 0" is not one.
_LABELLED = re.compile(
    r"""\W{0,3}(?:\w+\ )?
        (?:[\w.]{0,80}(?:errors?|exception)|err|fatal|panic|failed|failure|fehler|erreur|错误|失败|エラー)
        (?:[ ]?[\[(]?[\w-]*\d[\])]?)?\s?[:：!\]](?!\s*(?:0|none|null|false)\b)
      | traceback\ \(most\ recent
      | (?:\S+:\ (?:line\ \d+:\ )?){1,3}.{0,200}
        (?:not\ found|no\ such\ file\ or\ directory|permission\ denied)""",
    re.IGNORECASE | re.VERBOSE,
)
# Words with which an error opens, if they are the very first.
_OPENING = re.compile(
    r"""\W{0,3}(?:(?:an?\ (?:\w+\ )?)?error\b(?!\W+(?:0|none|null|false)\b)
        (?![ -](?:rate|count|log|handling|\d{4}-\d\d))
      | failed\ to | (?:could\ ?n[o']t|can(?:no|')t|unable\ to)\ | invalid\ | (?:permission|access)\ denied
      | (?:http\S*\ )[45]\d\d\b | [45]\d\d\ (?-i:[A-Z][a-z]+(?:\ [A-Z][a-z]+)*(?::|$)) | 错误|无法)""",
    re.IGNORECASE | re.VERBOSE,
)
_EXCEPTION = re.compile(r"\b[A-Z]\w*(?:Error|Exception): .+")
_COMPLAINT = re.compile(r"error|fail|fatal|not found|denied|cannot|invalid|missing|rejected", re.IGNORECASE)
_GENERIC_LABEL = re.compile(r"\A\W{0,3}(?:(?:errors?|错误)\s?[:：\]]\s*)+(?=\S)", re.IGNORECASE)
_EXIT_CODE_KEYS = ("exit_code", "exitCode", "returncode", "return_code")
_STATUS_KEYS = ("status", "status_code", "statusCode")
_MESSAGE_KEYS = (
    "error",
    "errors",
    "message",
    "detail",
    "reason",
    "stderr",
    "output",
    "stdout",
    "content",
    "text",
)


def error_line(result: Turn) -> str | None:
    """Return the line that describes the error, or None if the result is not an error."""
    if (body := _json_object(result.text)) is not None:
        if not (result.is_error or _is_error_object(body)):
            return None
        lines = _lines(_message(body) or json.dumps(body, ensure_ascii=False))
    else:
        lines = _lines(result.text)
        if not (result.is_error or _reads_as_error(lines)):
            return None
    line = _GENERIC_LABEL.sub("", _most_telling(lines))
    return clean(" ".join(line.split()))[:_MAX_LINE]


def says_nothing(line: str) -> bool:
    """Return whether the error is only an exit code, as when grep finds no match."""
    return line == _NO_MESSAGE or bool(_EXIT_CODE.fullmatch(line))


def _json_object(text: str) -> dict[str, Any] | None:
    if len(text) > _MAX_JSON_CHARACTERS or not text.lstrip().startswith("{"):
        return None
    try:
        return dict(json.loads(text))
    except (ValueError, RecursionError):
        return None


def _is_error_object(body: dict[str, Any]) -> bool:
    metadata = body["metadata"] if isinstance(body.get("metadata"), dict) else {}
    return (
        any(map(body.get, ("error", "errors", "is_error", "isError")))
        or any(body.get(key) is False for key in ("ok", "success"))
        or any(body.get(key) or metadata.get(key) for key in _EXIT_CODE_KEYS)
        or any(body.get(key) in ("error", "ERROR", *range(400, 600)) for key in _STATUS_KEYS)
    )


def _message(value: Any, depth: int = 0) -> str:
    """Return the text of an error object, with its code if it has one."""
    if isinstance(value, list) and depth < 5:
        return _message(value[0], depth + 1) if value else ""
    if isinstance(value, dict) and depth < 5:
        texts = list(filter(None, (_message(value.get(key), depth + 1) for key in _MESSAGE_KEYS)))
        code = as_text(value.get("code"))
        # A single word, as in {"error": "not_found", "message": "…"}, is a code too.
        if not code and len(texts) > 1 and " " not in texts[0]:
            code = texts.pop(0)
        return ": ".join(filter(None, [code, *texts[:1]]))
    return value if isinstance(value, str) else ""


def _lines(text: str) -> list[str]:
    if len(text) > 2 * _END_CHARACTERS:
        text = f"{text[:_END_CHARACTERS]}\n{text[-_END_CHARACTERS:]}"
    return [line[:1000] for line in map(str.strip, _MARKUP.sub("", text).splitlines()) if line]


def _reads_as_error(lines: list[str]) -> bool:
    if exit_codes := [
        match[1] for line in (*lines[:4], *lines[-3:]) if (match := _EXIT_CODE.fullmatch(line))
    ]:
        return exit_codes[-1] != "0"
    return any(map(_OPENING.match, lines[:1])) or any(map(_LABELLED.match, lines[:3]))


def _most_telling(lines: list[str]) -> str:
    """Prefer the last exception, then the first labelled line, then any line that complains."""
    said = [line for line in lines if not _EXIT_CODE.fullmatch(line)]
    if exceptions := [match[0] for line in said if (match := _EXCEPTION.search(line))]:
        return exceptions[-1]
    complete = [line for line in said if not line.endswith(":")]
    candidates = (*filter(_LABELLED.match, complete), *filter(_COMPLAINT.search, complete), *complete, *lines)
    return next(iter(candidates), _NO_MESSAGE)
