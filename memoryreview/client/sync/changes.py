"""Finds what an agent changed in the folder since the last sync, and turns it into proposals."""

import re
from collections.abc import Iterator, Mapping, Set
from typing import Any
from urllib.parse import unquote

from ..memory_file import MemoryFile, parse
from ..memory_folder import is_index
from ..text import digest
from .disk import fingerprint
from .manifest import Change, Manifest, Record

Files = Mapping[str, bytes]

_LINK = re.compile(r"\]\(<?(?:\./)?([^()<>\n]+\.md)>?\)")
_INDEX_ENTRY = re.compile(rf"\s*(?:[-*+]\s+)?\[[^\n]*?{_LINK.pattern}")
_HEADING = re.compile(r"#{1,6} ")
_KINDS = {"user": "fact", "project": "fact", "reference": "fact", "feedback": "lesson"}
_EVERY_FAMILY = "*"


def decode(data: bytes) -> str:
    return data.decode("utf-8-sig", errors="replace")


def record_of(name: str, data: bytes, **memory: Any) -> Record:
    if is_index(name):
        lines = sorted({_line_fingerprint(line) for line in decode(data).splitlines()})
        return Record(fingerprint=fingerprint(data), lines=lines)
    wording = digest(wording_of(decode(data))) if memory else None
    return Record(fingerprint=fingerprint(data), wording=wording, **memory)


def linked_files(files: Files) -> set[str]:
    return {unquote(link) for name in filter(is_index, files) for link in _LINK.findall(decode(files[name]))}


def foreign_files(manifest: Manifest, files: Files) -> list[str]:
    """Return the memory files that sync did not write. Other Markdown counts only in an adopted folder."""
    known = linked_files(files) | manifest.proposed.keys()
    return [
        name
        for name, data in files.items()
        if name not in manifest.written and (manifest.adopted or name in known or _has_front_matter(data))
    ]


def find_changes(manifest: Manifest, files: Files, served: Set[str | None]) -> list[Change]:
    """Return the additions, edits and deletions. `served` holds the ids of the approved memories."""
    new = [
        name for name in foreign_files(manifest, files) if _differs(manifest.proposed.get(name), files[name])
    ]
    edited = [
        name for name, record in manifest.written.items() if name in files and _differs(record, files[name])
    ]
    finder = _Finder(manifest, files)
    changes = [finder.addition(name) for name in new if not is_index(name) and files[name].strip()]
    changes += [change for name in edited if not is_index(name) and (change := finder.edit(name))]
    changes += [
        finder.deletion(name, record)
        for name, record in manifest.written.items()
        if name not in files and record.memory and record.memory in served
    ]
    covered = {*new, *edited, *manifest.proposed, *manifest.recent}
    return changes + [
        change for name in filter(is_index, new + edited) for change in finder.lines(name, covered)
    ]


class _Finder:
    def __init__(self, manifest: Manifest, files: Files) -> None:
        self._manifest, self._files = manifest, files

    def addition(self, name: str) -> Change:
        file = parse(decode(self._files[name]), name if self._manifest.adopted else None)
        fields = _wording(file) | {
            "path": "".join(c if c.isprintable() and c != "\\" else "-" for c in name),
            "kind": _KINDS.get(file.type or ""),
            "rationale": file.rationale,
            "subject": self._manifest.subject,
        }
        if self._manifest.adopted and self._manifest.awaited is None:
            # Sync removes this file next. A later file of the same name must not revise its proposal.
            return self._claim(name, "a new file", fields)
        # The file stays, and each rewrite of it revises the same proposal.
        fields["session"] = self._manifest.session
        return Change(name=name, what="a new file", call="write_file", fields=fields)

    def edit(self, name: str) -> Change | None:
        record, file = self._manifest.written[name], parse(decode(self._files[name]))
        if record.memory is None:
            return self.addition(name)
        # A record that was made from a stamp has only the start of the digest.
        if record.wording and digest(_wording(file)).startswith(record.wording):
            return None
        # A file that was rewritten with no front matter keeps its conditions.
        wording = {
            field: value for field, value in _wording(file).items() if file.description or value is not None
        }
        rationale = file.rationale or "Edited in a memory folder."
        return self._claim(
            name, "an edit", wording | _target(record) | {"op": "update", "rationale": rationale}
        )

    def deletion(self, name: str, record: Record) -> Change:
        fields = _target(record) | {"op": "retire", "rationale": "Deleted from a memory folder."}
        return self._claim(name, "a deletion", fields)

    def lines(self, name: str, covered: Set[str]) -> Iterator[Change]:
        """Yield a change for the lines added under each heading, except links to files that changed too."""
        records = filter(None, (self._manifest.written.get(name), self._manifest.proposed.get(name)))
        known = {line for record in records for line in record.lines}
        for heading, lines in _sections(decode(self._files[name])):
            added = [line for line in lines if _is_added(line, known, covered)]
            if text := "\n".join(added).strip("\n").rstrip():
                title = [heading] if heading and _line_fingerprint(heading) not in known else []
                fields = {"text": "\n\n".join([*title, text]), "rationale": f"Written in {name}."}
                yield self._claim(name, "added lines", fields | {"subject": self._manifest.subject})

    def _claim(self, name: str, what: str, fields: dict[str, Any]) -> Change:
        key = f"sync-{digest([self._manifest.round, name, fields])}"
        return Change(name=name, what=what, call="propose", fields=fields | {"key": key})


def _target(record: Record) -> dict[str, Any]:
    return {
        "targets": [{"memory": record.memory, "version": record.version}],
        "subject": record.subject,
        "every_family": record.family == _EVERY_FAMILY,
    }


def wording_of(content: str) -> dict[str, Any]:
    return _wording(parse(content))


def _wording(file: MemoryFile) -> dict[str, Any]:
    return {
        "text": file.text,
        "applies_when": file.condition,
        "not_when": file.not_when,
        "invalid_if": file.invalid_if,
    }


def _differs(record: Record | None, data: bytes) -> bool:
    return record is None or record.fingerprint != fingerprint(data)


def _has_front_matter(data: bytes) -> bool:
    file = parse(decode(data))
    return bool(file.description or file.name)


def _sections(index: str) -> list[tuple[str, list[str]]]:
    sections: list[tuple[str, list[str]]] = [("", [])]
    in_code = False
    for line in index.splitlines():
        in_code ^= line.lstrip().startswith("```")
        if _HEADING.match(line) and not in_code:
            sections.append((line, []))
        else:
            sections[-1][1].append(line)
    return sections


def _is_added(line: str, known: Set[str], covered: Set[str]) -> bool:
    """Return whether an index line is new. A blank line counts, so that added paragraphs stay apart."""
    entry = _INDEX_ENTRY.match(line)
    return not line.strip() or not (
        _line_fingerprint(line) in known or (entry and unquote(entry[1]) in covered)
    )


def _line_fingerprint(line: str) -> str:
    return fingerprint(line.strip().encode())[:16]
