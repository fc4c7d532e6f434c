"""Opens text files as people really save them."""

import codecs
import re
from collections.abc import Iterator
from functools import partial
from json import JSONDecodeError
from pathlib import Path
from typing import IO, Any

from memoryreview.lib import limits
from memoryreview.lib.errors import Invalid, Refusal, TooLarge
from memoryreview.lib.text.cleaning import parse_json

# What people leave in a JSON file, and the parser's own message would not name.
_HINTS = (
    (re.compile(r"\A\s*(?:#|//|/\*)"), "JSON has no comments: delete this line."),
    (re.compile(r"\A\s*```"), "This is a Markdown code fence: delete this line."),
    (re.compile(r"\A\s*\{\s*'"), "JSON needs double quotes: write it with json.dumps, not str."),
    (re.compile(r",\s*[}\]]\s*\Z|\}\s*,\s*\Z"), "Delete the last comma."),
    (re.compile(r"\A\s*[^\s{]"), "Each line must be one JSON object."),
)
_STRING_OR_STRUCTURE = re.compile(r'"[^"\\\n]*(?:\\.[^"\\\n]*)*"|[{}\[\]]')
_UNDECODED = re.compile("[\udc80-\udcff]")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
# With or without a byte-order mark.
UTF_8 = "utf-8-sig"
_SAMPLE_BYTES = 128 * limits.KB
_LONGEST_RECORD = limits.REQUEST_BYTES


def encoding_of(path: Path) -> str:
    with path.open("rb") as file:
        # The first part that could tell: plain ASCII is the same in every encoding but UTF-16 and UTF-32.
        parts = iter(partial(file.read, _SAMPLE_BYTES), b"")
        sample = next((part for part in parts if not part.isascii() or 0 in part[:4]), b"")
    odd = _NOT_ASCII.findall(sample.decode(errors="replace"))
    if 0 not in sample[:4] and 3 * odd.count("\ufffd") <= len(odd):
        # It is UTF-8. chardet would take one damaged byte for a code page, and garble every other letter.
        return UTF_8
    # Slow to load, and most files never need it.
    import chardet

    found = chardet.detect(sample, encoding_era=chardet.EncodingEra.MODERN_WEB)
    if found["encoding"] is None:
        raise Invalid(f"This is not text. It looks like {found['mime_type']}.")
    return found["encoding"]


def known_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError) as error:
        raise Invalid(
            f"There is no encoding named {name!r}. Try utf-8 or cp1252.", field="encoding"
        ) from error
    return UTF_8 if codecs.lookup(name).name == "utf-8" else name


def require_decoded(text: str, first_line: int = 1) -> str:
    """A byte that does not fit the file's encoding comes through as a lone surrogate."""
    if not text.isascii() and (fault := _UNDECODED.search(text)):
        line = first_line + text.count("\n", 0, fault.start())
        raise Invalid(f"Line {line} is in another encoding than the rest. Save the file as UTF-8.")
    return text


def json_values(text: IO[str]) -> Iterator[tuple[int, Any]]:
    """Each record with its first line, from JSON Lines, indented objects or an array of them.

    A record that cannot be read is yielded as a Refusal, and reading goes on where that is possible.
    """
    lines = numbered_lines(text)
    for number, line in lines:
        if line.lstrip().startswith("[") or line.strip() == "{":
            yield from _spread_values(number, line, lines)
            return
        if line.strip():
            yield number, parsed(line, number)


def numbered_lines(text: IO[str]) -> Iterator[tuple[int, str]]:
    number = 0
    while line := text.readline():
        number += 1
        # Files joined with `cat` keep a byte-order mark each, and old Windows tools end with Ctrl-Z.
        yield number, line.lstrip("\ufeff").rstrip("\x1a")


def parsed(source: str, first_line: int = 1, longest: int = _LONGEST_RECORD) -> Any:
    """The value, or a Refusal."""
    if len(source) > longest:
        return TooLarge(f"This record is larger than {longest // limits.MB} MB.")
    try:
        return parse_json(require_decoded(source, first_line).rstrip())
    except Refusal as refusal:
        error = refusal.__cause__
        return _malformed(error, first_line) if isinstance(error, JSONDecodeError) else refusal


def _malformed(error: JSONDecodeError, first_line: int) -> Invalid:
    line = f"line {first_line + error.lineno - 1}, " if error.lineno > 1 else ""
    message = f"This is not valid JSON: {error.msg.removesuffix(' at')} at {line}column {error.colno}."
    hint = next((hint for pattern, hint in _HINTS if pattern.search(error.doc)), "")
    return Invalid(f"{message} {hint}".strip())


def _spread_values(number: int, line: str, rest: Iterator[tuple[int, str]]) -> Iterator[tuple[int, Any]]:
    """Cuts top-level objects out of the text by their braces, without holding the whole file."""
    depth, first, unclosed = 0, number, 0
    parts: list[str] = []
    while True:
        start = 0
        for token in _STRING_OR_STRUCTURE.finditer(line):
            if depth == 0 and token[0] in ("[", "]"):
                unclosed += 1 if token[0] == "[" else -1
                yield from _stray(number, line[start : token.start()])
                start = token.end()
            elif token[0] == "{" and (depth := depth + 1) == 1:
                yield from _stray(number, line[start : token.start()])
                first, start = number, token.start()
            elif token[0] == "}" and depth and (depth := depth - 1) == 0:
                yield first, parsed("".join([*parts, line[start : token.end()]]), first)
                parts, start = [], token.end()
        if depth:
            parts.append(line[start:])
        else:
            yield from _stray(number, line[start:])
        if (following := next(rest, None)) is None:
            break
        number, line = following
    if depth or unclosed:
        yield first, Invalid("The file ends in the middle of the JSON that starts here.")


def _stray(number: int, between: str) -> Iterator[tuple[int, Refusal]]:
    if between.replace(",", "").strip():
        yield number, Invalid("Each record must be a JSON object.")
