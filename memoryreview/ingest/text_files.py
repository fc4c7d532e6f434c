"""Detects a file's encoding, and parses its JSON with errors that name the line and the fix."""

import codecs
import re
from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from functools import partial
from itertools import chain, islice
from json import JSONDecodeError
from math import sqrt
from pathlib import Path
from typing import IO, Any

import ijson

from memoryreview.lib import limits
from memoryreview.lib.errors import Invalid, Refusal, TooLarge
from memoryreview.lib.text.cleaning import cleaned, parse_json

# Hints for common mistakes that the parser's own message does not explain.
_HINTS = (
    (re.compile(r"\A\s*(?:#|//|/\*)"), "JSON has no comments: delete this line."),
    (re.compile(r"\A\s*```"), "This is a Markdown code fence: delete this line."),
    (re.compile(r"\A\s*\{\s*'"), "JSON needs double quotes: write it with json.dumps, not str."),
    (re.compile(r",\s*[}\]]\s*\Z|\}\s*,\s*\Z"), "Delete the last comma."),
    (re.compile(r"\A\s*[^\s{]"), "Each line must be one JSON object."),
)
_STREAM_HINTS = (
    (re.compile(r"Unexpected symbol '[]},]'"), "Look for an extra comma, or a missing value."),
    (re.compile(r"Unexpected symbol '[#/]'"), "JSON has no comments."),
    (re.compile(r"Invalid control character"), "Look for a string that is not closed."),
)
_IJSON_POSITION = re.compile(r"(.*) at (\d+)", re.DOTALL)
_UNDECODED = re.compile("[\udc80-\udcff]")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_LONG_ASCII_RUN = re.compile(rb"([ -~\s]{12})[ -~\s]+([ -~\s]{12})")
# This codec reads UTF-8 with or without a byte-order mark.
UTF_8 = "utf-8-sig"
_SYNTAX_ERRORS = (ijson.JSONError, ValueError)
_CHUNK_CHARACTERS = 64 * limits.KB
_SAMPLE_BYTES = 128 * limits.KB
_LINES_PER_BYTE = 10
_READINGS_SHOWN = 4
_PUNCTUATION = "‘’“”„–—…•€\xa0".encode("Windows-1252")
_LATIN_PAGES = ("Windows-1250", "Windows-1252", "Windows-1254")
# The bytes that these all read alike, such as those of é, ü and curly quotes.
_SHARED_BYTES = frozenset(
    byte for byte in range(256) if len({bytes([byte]).decode(page, "replace") for page in _LATIN_PAGES}) == 1
)
_MAX_RECORD_SIZE = limits.REQUEST_BYTES


class NotText(Invalid):
    pass


class UnsureEncoding(Invalid):
    """Several code pages fit the file about equally well, and they give different words."""


def encoding_of(path: Path) -> str:
    """Detect a file's encoding. Raise NotText or UnsureEncoding if it has none, or it cannot be told."""
    sample = _first_non_ascii_block(path)
    if _is_mostly_utf8(sample):
        return UTF_8
    import chardet  # Slow to load, and UTF-8 files never need it.

    # UTF-16, UTF-32 and binary files have zero bytes, and no lines to pick from.
    sample = sample if 0 in sample else _telling_lines(path)
    guesses = chardet.detect_all(sample, ignore_threshold=True, encoding_era=chardet.EncodingEra.MODERN_WEB)
    if (best := guesses[0]["encoding"]) is None:
        raise NotText(f"This is not text. It looks like {guesses[0]['mime_type']}.")
    if best in _LATIN_PAGES and _SHARED_BYTES.issuperset(sample):
        return best
    # The fewer letters there are to go by, the further ahead the best guess must be.
    lead = 1 + 1 / sqrt(max(sum(byte > 127 for byte in sample), 1))
    readings: dict[str, str] = {}
    for guess in guesses:
        if (name := guess["encoding"]) and guess["confidence"] * lead >= guesses[0]["confidence"]:
            readings.setdefault(sample.decode(name, "replace"), name)
    if len(readings) > 1:
        raise _unsure(readings)
    return best


def _unsure(readings: dict[str, str]) -> UnsureEncoding:
    """Show the place where the readings first differ, as each encoding reads it."""
    shown = dict(islice(readings.items(), _READINGS_SHOWN))
    first, second, *_ = shown
    at = next((n for n, (one, other) in enumerate(zip(first, second, strict=False)) if one != other), 0)
    choices = ", or ".join(
        f"--encoding {name} if it says {' '.join(text[max(at - 12, 0) : at + 12].split())!r}"
        for text, name in shown.items()
    )
    return UnsureEncoding(f"This is not UTF-8, and its encoding is unclear. Pass {choices}.")


def _first_non_ascii_block(path: Path) -> bytes:
    with path.open("rb") as file:
        for block in iter(partial(file.read, _SAMPLE_BYTES), b""):
            if not block.isascii() or 0 in block[:4]:
                # The first non-ASCII character may be at the very end of the block.
                return block + file.read(limits.KB)
    return b""


def _telling_lines(path: Path) -> bytes:
    """Return a few lines for each non-ASCII byte in the whole file, with long runs of ASCII shortened.

    chardet reads only the start of its input, and takes a few Polish rows among many English ones for
    Windows-1252. So lines with only curly quotes or dashes are left out, if there are others.
    """
    seen: Counter[int] = Counter()
    lines: dict[bytes, None] = {}
    with path.open("rb") as file:
        for line in (_LONG_ASCII_RUN.sub(rb"\1 \2", each) for each in file if not each.isascii()):
            letters = {byte for byte in set(line) if byte > 127}
            if line not in lines and any(seen[byte] < _LINES_PER_BYTE for byte in letters):
                seen.update(letters)
                lines[line] = None
    return b"".join([line for line in lines if not line.translate(None, _PUNCTUATION).isascii()] or lines)


def _is_mostly_utf8(sample: bytes) -> bool:
    """Return whether the sample is UTF-8, apart from a few damaged bytes.

    chardet reports such a file as a code page, which would silently garble all of it. Read as UTF-8, it is
    refused with the number of the damaged line.
    """
    non_ascii = _NOT_ASCII.findall(sample.decode(errors="replace"))
    return 0 not in sample[:4] and 3 * non_ascii.count("\ufffd") <= len(non_ascii)


def known_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError) as error:
        raise Invalid(
            f"There is no encoding named {name!r}. Try utf-8 or cp1252.", field="encoding"
        ) from error
    return UTF_8 if codecs.lookup(name).name == "utf-8" else name


def require_decoded(text: str, first_line: int = 1) -> str:
    """Return the text, or raise Invalid if it has a byte that could not be decoded (a lone surrogate)."""
    if not text.isascii() and (bad_byte := _UNDECODED.search(text)):
        line = first_line + text.count("\n", 0, bad_byte.start())
        raise Invalid(f"Line {line} is in another encoding than the rest. Save the file as UTF-8.")
    return text


def json_values(text: IO[str]) -> Iterator[tuple[int, Any]]:
    """Yield each record with its first line number, from JSON Lines, indented objects or an array.

    A record that cannot be parsed is yielded as a Refusal, and reading continues if it can.
    """
    lines = numbered_lines(text)
    for number, line in lines:
        if line.lstrip().startswith("[") or line.strip() == "{":
            yield from _stream_objects(_LineParser(chain([(number, line)], lines)))
            return
        if line.strip():
            yield number, parse_or_refusal(line, number)


def numbered_lines(text: IO[str]) -> Iterator[tuple[int, str]]:
    number = 0
    while line := text.readline():
        number += 1
        # Files joined with `cat` keep a byte-order mark each, and old Windows tools end with Ctrl-Z.
        yield number, line.lstrip("\ufeff").rstrip("\x1a")


def parse_or_refusal(source: str, first_line: int = 1, max_size: int = _MAX_RECORD_SIZE) -> Any:
    """Return the parsed JSON value, or a Refusal that explains why it is invalid."""
    if len(source) > max_size:
        return TooLarge(f"This record is larger than {max_size // limits.MB} MB.")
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


class _LineParser:
    """Feeds ijson no more than a line at a time, so that `number` is the line of the current event."""

    def __init__(self, lines: Iterator[tuple[int, str]]) -> None:
        self._lines = lines
        self.number = self.line_offset = self.offset = 0
        self.at_end = False

    def events(self) -> Generator[tuple[str, Any], None, None]:
        events = ijson.sendable_list()
        # The C backend is faster, but it rejects large integers and garbles a string with half an emoji.
        parser = ijson.get_backend("python").basic_parse_coro(events, multiple_values=True, use_float=True)
        try:
            for chunk in self._chunks():
                parser.send(chunk.encode(errors="replace"))
                yield from events
                events.clear()
            self.at_end = True
            parser.close()
        except _SYNTAX_ERRORS:
            yield from events
            raise
        finally:
            # Stopping early makes ijson raise, which it would otherwise do in the garbage collector.
            with suppress(*_SYNTAX_ERRORS):
                parser.close()
        yield from events

    def _chunks(self) -> Iterator[str]:
        for number, line in self._lines:
            self.number, self.line_offset = number, self.offset
            require_decoded(line, number)
            for start in range(0, len(line), _CHUNK_CHARACTERS):
                chunk = line[start : start + _CHUNK_CHARACTERS]
                self.offset += len(chunk)
                yield chunk


def _stream_objects(parser: _LineParser) -> Iterator[tuple[int, Any]]:
    """Yield each outermost object with its first line. A syntax error is the last thing yielded."""
    first_line = 0
    try:
        with closing(parser.events()) as events:
            for event, _ in events:
                if event == "start_map":
                    first_line = parser.number
                    yield first_line, _build_object(events, parser)
                    first_line = 0
                elif event not in ("start_array", "end_array"):
                    yield parser.number, Invalid("Each record must be a JSON object.")
    except _SYNTAX_ERRORS as error:
        yield first_line or parser.number, _stream_error(error, parser)
    except Refusal as refusal:
        yield first_line or parser.number, refusal


def _build_object(events: Iterator[tuple[str, Any]], parser: _LineParser) -> Any:
    """Consume the events of the object that has just been opened, and return the object."""
    builder, limit = ijson.ObjectBuilder(), parser.offset + _MAX_RECORD_SIZE
    builder.event("start_map", None)
    depth = 1
    for event, value in events:
        if parser.offset > limit:
            raise TooLarge(f"This record is larger than {_MAX_RECORD_SIZE // limits.MB} MB.")
        builder.event(event, value)
        depth += (event == "start_map") - (event == "end_map")
        if depth == 0:
            break
    return cleaned(builder.value)


def _stream_error(error: Exception, parser: _LineParser) -> Invalid:
    if parser.at_end:
        return Invalid("The file ends in the middle of the JSON that starts here.")
    cause, place = str(error).partition(":")[0][:80].removesuffix(" at"), f"line {parser.number}"
    if found := _IJSON_POSITION.fullmatch(str(error)):
        column = max(int(found[2]) - parser.line_offset, 0) + 1
        cause, place = found[1][:80], f"{place}, column {column}"
    hint = next((hint for pattern, hint in _STREAM_HINTS if pattern.match(cause)), "")
    return Invalid(f"This is not valid JSON: {cause} at {place}. {hint}".strip())
