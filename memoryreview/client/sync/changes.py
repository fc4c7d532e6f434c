"""Finds what an agent did in the folder since the last sync, and words it as proposals."""

import re
from collections.abc import Iterator, Mapping, Set
from typing import Any
from urllib.parse import unquote

from memoryreview.client.memory_file import MemoryFile, parse
from memoryreview.client.memory_folder import is_index
from memoryreview.client.sync.disk import fingerprint
from memoryreview.client.sync.manifest import Change, Manifest, Record
from memoryreview.lib.text.cleaning import digest
from memoryreview.vocabulary import EVERY_FAMILY, Kind

Files = Mapping[str, bytes]

_LINK = re.compile(r"\]\(<?(?:\./)?([^()<>\n]+\.md)>?\)")
_POINTER = re.compile(rf"\s*(?:[-*+]\s+)?\[[^\n]*?{_LINK.pattern}")
_HEADING = re.compile(r"#{1,6} ")
_KINDS = {"user": Kind.FACT, "project": Kind.FACT, "reference": Kind.FACT, "feedback": Kind.LESSON}


def decoded(data: bytes) -> str:
    return data.decode("utf-8-sig", errors="replace")


def record_of(name: str, data: bytes, **memory: Any) -> Record:
    if is_index(name):
        lines = sorted({_line_print(line) for line in decoded(data).splitlines()})
        return Record(fingerprint=fingerprint(data), lines=lines)
    wording = digest(_wording(parse(decoded(data)))) if memory else None
    return Record(fingerprint=fingerprint(data), wording=wording, **memory)


def theirs(manifest: Manifest, files: Files) -> list[str]:
    """The memory files that sync did not write. Other Markdown counts only in an adopted folder."""
    linked = {
        unquote(link) for name in filter(is_index, files) for link in _LINK.findall(decoded(files[name]))
    }
    known = linked | manifest.proposed.keys()
    return [
        name
        for name, data in files.items()
        if name not in manifest.written and (manifest.adopted or name in known or _has_front_matter(data))
    ]


def find(manifest: Manifest, files: Files, served: Set[str | None]) -> list[Change]:
    """`served` are the ids of the memories that are approved now."""
    new = [name for name in theirs(manifest, files) if _differs(manifest.proposed.get(name), files[name])]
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
        file = parse(decoded(self._files[name]))
        fields = _wording(file) | {
            "path": "".join(c if c.isprintable() and c != "\\" else "-" for c in name),
            "kind": _KINDS.get(file.type or ""),
            "rationale": file.rationale,
            "subject": self._manifest.subject,
        }
        if self._manifest.adopted and self._manifest.awaited is None:
            # It is about to be removed, so a later file of this name is another note, and must not revise it.
            return self._claim(name, "a new file", fields)
        # It stays, and has one place in the queue however often it is rewritten.
        fields["session"] = self._manifest.session
        return Change(name=name, what="a new file", call="write_file", fields=fields)

    def edit(self, name: str) -> Change | None:
        record, file = self._manifest.written[name], parse(decoded(self._files[name]))
        if record.memory is None:
            return self.addition(name)
        if digest(_wording(file)) == record.wording:
            return None
        # A file that was rewritten with no front matter has not asked to drop its conditions.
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
        """The lines added under each heading. One that points to a changed file goes with that file."""
        records = filter(None, (self._manifest.written.get(name), self._manifest.proposed.get(name)))
        known = {line for record in records for line in record.lines}
        for heading, lines in _sections(decoded(self._files[name])):
            added = [line for line in lines if _is_added(line, known, covered)]
            if text := "\n".join(added).strip("\n").rstrip():
                title = [heading] if heading and _line_print(heading) not in known else []
                fields = {"text": "\n\n".join([*title, text]), "rationale": f"Written in {name}."}
                yield self._claim(name, "added lines", fields | {"subject": self._manifest.subject})

    def _claim(self, name: str, what: str, fields: dict[str, Any]) -> Change:
        key = f"sync-{digest([self._manifest.round, name, fields])}"
        return Change(name=name, what=what, call="propose", fields=fields | {"key": key})


def _target(record: Record) -> dict[str, Any]:
    return {
        "targets": [{"memory": record.memory, "version": record.version}],
        "subject": record.subject,
        "every_family": record.family == EVERY_FAMILY,
    }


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
    file = parse(decoded(data))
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
    """A blank line counts, so that added paragraphs stay apart."""
    pointer = _POINTER.match(line)
    return not line.strip() or not (
        _line_print(line) in known or (pointer and unquote(pointer[1]) in covered)
    )


def _line_print(line: str) -> str:
    return fingerprint(line.strip().encode())[:16]
