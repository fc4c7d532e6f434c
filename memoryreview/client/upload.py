"""The `upload` command: it packs files, and has the server import them."""

import json
import sys
import time
import zipfile
from base64 import b64encode
from collections import Counter
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import Any

import click

from .calls import Call
from .clients import Client
from .command_line import connect, plain_errors
from .errors import Error
from .hidden_files import is_hidden
from .import_report import print_summary
from .masking import Masker

# Other files in a folder are in no format that the server reads, so they stay on this machine.
_SUFFIXES = (".json", ".jsonl", ".ndjson", ".traj", ".af", ".csv", ".tsv", ".md", ".mdc", ".txt", ".gz")
# Tells the server that a zip holds the user's own files, and is no program's export.
FOLDER_COMMENT = b"memoryreview upload"
_PART_BYTES = 40_000_000
_PART_FILES = 2000
# What still fits in a request once it is encoded.
_MAX_PACKED_BYTES = 18_000_000
_COUNTS = ("episodes", "proposals", "cases", "skipped", "withdrawn")


@click.command()
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--family", help="The family for records that name none.")
@click.option("--format", "format_name", metavar="NAME", help="The files' format, instead of detecting it.")
@click.option("--subject", help="The end user that a memory store is about, if it does not name one.")
@click.option("--whole", is_flag=True, help="A memory store's copy has every entry, so retire what it lacks.")
@click.option(
    "--date-order", type=click.Choice(["dmy", "mdy"]), help="How to read a date such as 01/02/2026."
)
@click.option("--encoding", help="The files' text encoding, such as cp1250, if it cannot be detected.")
@click.option(
    "--dry-run", is_flag=True, help="Have the server check and count the records, but save nothing."
)
@click.option("--json", "as_json", is_flag=True, help="Print the summary as JSON.")
def upload(paths: tuple[Path, ...], format_name: str | None, as_json: bool, **options: Any) -> None:
    """Import files or folders through a server's API, on a machine with no database.

    It reads MEMORYREVIEW_URL and MEMORYREVIEW_TOKEN. Credentials are masked first, except inside archives.
    """
    counts: Counter[str] = Counter()
    left_out: Counter[str] = Counter()
    notes: list[str] = []
    errors: list[str] = []
    # An older server does not know this option.
    options = {name: value for name, value in options.items() if value or name != "whole"}
    with plain_errors(), connect(timeout=120) as client:
        for part in _parts(paths):
            summary = _import(client, {"files": part, "format": format_name, **options})
            counts.update({name: summary[name] for name in _COUNTS})
            left_out.update(summary["left_out"])
            notes += summary.get("notes", [])
            if errors := summary["errors"]:
                break
    total = {name: counts[name] for name in _COUNTS} | {"errors": errors, "left_out": dict(left_out)}
    print_summary(total | {"notes": notes}, dry_run=options["dry_run"], as_json=as_json)
    if errors:
        sys.exit(1)


def _import(client: Client, body: dict[str, Any]) -> dict[str, Any]:
    job = client._send(Call("POST", "imports", body, dict))
    click.echo(f"Sent {', '.join(each['name'] for each in body['files'])}. Waiting for the server.", err=True)
    while job["state"] not in ("done", "error"):
        time.sleep(0.3)
        job = client._send(Call("GET", f"imports/{job['id']}", {}, dict))
    return job


def _parts(paths: tuple[Path, ...]) -> Iterator[list[dict[str, str]]]:
    """Yield as few requests as will hold the files. The server imports each whole or not at all."""
    part: list[dict[str, str]] = []
    size = 0
    for path in paths:
        for name, packed in _pack(path):
            if part and (size + len(packed) > _MAX_PACKED_BYTES or part[-1]["name"] == name):
                yield part
                part, size = [], 0
            part.append({"name": name, "content": b64encode(packed).decode()})
            size += len(packed)
    yield part


def _pack(path: Path) -> Iterator[tuple[str, bytes]]:
    if not path.is_dir():
        content = _masked(path)
        if len(content) <= _MAX_PACKED_BYTES:
            yield path.name, content
        else:
            yield from _zips(path.parent, [[path]], path.name)
        return
    root = path.resolve()
    visible = (each for each in sorted(root.rglob("*")) if not is_hidden(each, root))
    groups: dict[Path, list[Path]] = {}
    for file in (each for each in visible if each.suffix.lower() in _SUFFIXES and each.is_file()):
        # The Markdown files may be one store. Sent in parts, each part would retire the others' memories.
        groups.setdefault(root if file.suffix.lower() in (".md", ".mdc") else file, []).append(file)
    if not groups:
        raise Error(f"{path} holds no file to import.")
    for batch in _batches(list(groups.values())):
        yield from _zips(root, batch, root.name)


def _batches(groups: list[list[Path]]) -> Iterator[list[list[Path]]]:
    batch: list[list[Path]] = []
    size = 0
    for group in groups:
        added = sum(file.stat().st_size for file in group)
        if batch and (size + added > _PART_BYTES or len(batch) >= _PART_FILES):
            yield batch
            batch, size = [], 0
        batch.append(group)
        size += added
    yield batch


def _zips(base: Path, groups: list[list[Path]], name: str) -> Iterator[tuple[str, bytes]]:
    with zipfile.ZipFile(packed := BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.comment = FOLDER_COMMENT
        for file in (file for group in groups for file in group):
            archive.writestr(str(file.relative_to(base)), _masked(file))
    if packed.tell() <= _MAX_PACKED_BYTES:
        yield f"{name}.zip", packed.getvalue()
    elif (half := len(groups) // 2) > 0:
        yield from _zips(base, groups[:half], name)
        yield from _zips(base, groups[half:], name)
    else:
        raise Error(
            f"{groups[0][0]} is too large to upload. Split it, or run `memoryreview import` on the server."
        )


def _masked(path: Path) -> bytes:
    content = path.read_bytes()
    # Archives and UTF-16 have zero bytes.
    if b"\0" in content:
        return content
    text, masker = content.decode(errors="surrogateescape"), Masker()
    pieces = (
        text.split("\n") if _parsed(text) is None and _parsed(text.partition("\n")[0]) is not None else [text]
    )
    return "\n".join(_masked_piece(piece, masker) for piece in pieces).encode(errors="surrogateescape")


def _masked_piece(text: str, masker: Masker) -> str:
    """JSON is masked string by string, so that it stays valid."""
    if (value := _parsed(text)) is None:
        return masker.text(text)
    return text if (masked := masker.value(value)) == value else json.dumps(masked)


def _parsed(text: str) -> Any:
    try:
        return json.loads(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        return None
