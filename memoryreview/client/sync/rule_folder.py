"""Keeps a file for each memory in a folder of skills or rules. It leaves people's own files alone."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path, PurePosixPath

from .. import front_matter
from ..clients import Client
from ..memory_folder import same_name
from ..rule_files import SKILLS, RuleFormat
from ..scopes import Scope
from ..text import clean_name
from . import edits, markers, wording
from .disk import Folder, TextFile, locked, naming
from .manifest import Change
from .report import EDITED, MISSING, OUT_OF_DATE, Report
from .stamps import Stamp, owner_of, wording_hash
from .wording import Approved, Wording, approved_memories

_NAME_WORDS, _NAME_CHARACTERS = 6, 56


@dataclass(frozen=True)
class _Rule:
    """A file's content."""

    condition: str
    body: str
    # The front matter that is no part of a memory, such as a skill's allowed-tools.
    other_fields: str
    stamp: Stamp | None

    @classmethod
    def parse(cls, text: str, format: RuleFormat) -> "_Rule":
        text, state = markers.take_state(text)
        document = front_matter.parse(text)
        others = "".join(source for name, source in document.sources.items() if name not in format.fields)
        return cls(format.read_condition(document), document.trimmed_body, others, Stamp.parse(state))

    @property
    def hash(self) -> str:
        return wording_hash([self.condition, self.body])

    def wording(self, memory: Approved | None) -> Wording:
        fields = wording.read(self.body, memory)
        return fields | {"applies_when": fields["applies_when"] or self.condition}


def sync(
    client: Client, path: Path, family: str, format: RuleFormat, *, adopt: bool = False, check: bool = False
) -> Report:
    family = clean_name(family)
    memories = approved_memories(client, family)
    if not path.exists():
        if check:
            return Report(memories=len(memories), drift={path.name: MISSING} if memories else {})
        path.mkdir(parents=True)
    with locked(path) as folder:
        return _Sync(folder, family, format, adopt, check).run(client, memories)


class _Sync:
    def __init__(self, folder: Folder, family: str, format: RuleFormat, adopt: bool, check: bool) -> None:
        self._folder, self._family, self._format = folder, family, format
        self._adopt, self._check = adopt, check
        self._report = Report()
        self._rules: dict[str, _Rule] = {}
        # The files that sync wrote for this family.
        self._stamps: dict[str, Stamp] = {}
        self._found: dict[str, bytes] = {}
        self._entries = list(folder.walk())
        for name in filter(format.names.fullmatch, self._entries):
            self._read(name)

    def run(self, client: Client, memories: list[Approved]) -> Report:
        served = {memory.memory: memory for memory in memories}
        edited = {name for name, stamp in self._stamps.items() if stamp.wording != self._rules[name].hash}
        for name in () if self._check else sorted(edited):
            self._propose(client, name, served.get(self._stamps[name].memory))
        if self._report.proposed:
            # The family's policy may have approved some of them.
            memories = approved_memories(client, self._family)
        planned = dict(self._plan(memories))
        for name in [*sorted(self._stamps.keys() - planned.keys()), *planned]:
            if name not in self._report.held:
                self._update(name, planned.get(name), is_edited=name in edited)
        self._report.memories = len(memories)
        return self._report

    def _read(self, name: str) -> None:
        data = self._folder.read(name)
        if data is None:
            return
        text = data.decode(errors="replace")
        self._found[name], self._rules[name] = data, _Rule.parse(text, self._format)
        # A merge conflict can leave the stamps of both sides.
        stamps = map(Stamp.parse, markers.take_state(text)[1].split())
        if stamp := next(
            (each for each in stamps if each and each.owner == owner_of(self._family, None, name)), None
        ):
            with naming(self._folder.path / name):
                markers.require_no_conflict(TextFile(self._folder, name, data).text)
            self._stamps[name] = stamp

    def _propose(self, client: Client, name: str, memory: Approved | None) -> None:
        stamp, rule = self._stamps[name], self._rules[name]
        after, changes = rule.wording(memory), list[Change]()
        if memory is None:
            changes += [edits.addition(name, after)] if after["text"] else []
        else:
            current = _Rule.parse(self._text(name, memory, ""), self._format)
            if current.hash == rule.hash:
                return
            target = (memory.memory, memory.version if current.hash == stamp.wording else stamp.version)
            changed = wording.differences(current.wording(memory), after)
            if rule.condition and rule.condition != current.condition:
                changed.setdefault("applies_when", rule.condition)
            if not after["text"]:
                changes.append(edits.retirement(name, target))
            elif changed:
                changes.append(edits.update(name, target, changed))
        back_up = partial(self._folder.back_up_one, name, self._found[name])
        edits.propose(client, self._family, name, changes, stamp.wording, self._report, back_up)

    def _plan(self, memories: list[Approved]) -> Iterator[tuple[str, str]]:
        """Yield the name and text of each file."""
        names = {stamp.memory: name for name, stamp in self._stamps.items()}
        used = {same_name(self._slot(name)) for name in self._entries}
        for memory in memories:
            old, original = names.get(memory.memory), self._original_name(memory)
            if original and original not in self._stamps and self._holds(original, memory):
                if not self._adopt:
                    self._note(
                        original, "is your own file, and holds a memory. Pass --adopt to keep it in step."
                    )
                    continue
                old = name = original
            elif original and self._is_free(original):
                name = original
            else:
                name = old or next(
                    each for each in self._names(memory) if same_name(self._slot(each)) not in used
                )
                if original in self._rules and original not in self._stamps:
                    self._note(original, f"is your own file, and {name!r} is its reviewed form. Delete one.")
            used.add(same_name(self._slot(name)))
            self._entries.append(name)
            yield name, self._text(name, memory, self._rules[old].other_fields if old else "")

    def _note(self, name: str | None, text: str) -> None:
        self._report.notes.append(f"{name!r} {text}")

    def _original_name(self, memory: Approved) -> str | None:
        """Return the name of the file that the memory was imported from, if it was of this format."""
        name = memory.path.removeprefix(self._format.prefix)
        return name if name != memory.path and self._format.names.fullmatch(name) else None

    def _holds(self, name: str, memory: Approved) -> bool:
        rule = self._rules.get(name)
        approved = _Rule.parse(self._text(name, memory, ""), self._format)
        return rule is not None and rule.stamp is None and rule.hash == approved.hash

    def _is_free(self, name: str) -> bool:
        taken = set(map(same_name, self._entries))
        return same_name(name) not in taken and self._folder.can_hold(name)

    def _slot(self, name: str) -> str:
        """A skill takes up its whole folder."""
        return name.partition("/")[0] if self._format is SKILLS else name

    def _names(self, memory: Approved) -> Iterator[str]:
        path = PurePosixPath(memory.path.removesuffix(SKILLS.suffix))
        # The server makes up a path for a memory that has none, and ends it with the id.
        source = memory.text[:200] if path.stem.endswith(memory.memory[-8:]) else path.stem
        plain = re.sub("['’\u0300-\u036f]", "", unicodedata.normalize("NFKD", source).lower())
        stem = (
            "-".join(re.findall("[a-z0-9]+", plain)[:_NAME_WORDS])[:_NAME_CHARACTERS].strip("-")
            or memory.kind
        )
        yield stem + self._format.suffix
        yield from (f"{stem}-{number}{self._format.suffix}" for number in count(2))

    def _text(self, name: str, memory: Approved, other_fields: str) -> str:
        fields = self._format.write_fields(name, memory.applies_when)
        said = self._format.read_condition(front_matter.parse(f"---\n{fields}---\n"))
        # What the front matter cannot say goes in the body.
        is_said = Scope.parse(said) == Scope.parse(memory.applies_when)
        body = wording.write(memory, "" if is_said else memory.applies_when)
        # A text that opens with front matter of its own must not become the file's.
        fields = fields + other_fields or ("paths: []\n" if body.startswith("---") else "")
        text = f"---\n{fields}---\n\n{body}\n" if fields else f"{body}\n"
        owner = owner_of(self._family, None, name)
        stamp = Stamp(memory.memory, memory.version, owner, _Rule.parse(text, self._format).hash)
        return f"{text}\n{markers.state_line(str(stamp))}"

    def _update(self, name: str, text: str | None, *, is_edited: bool) -> None:
        """Write the file, or remove it if `text` is None."""
        old, new = self._stamps.get(name), text and _Rule.parse(text, self._format).stamp
        if old and new and not is_edited and (old.memory, old.wording) == (new.memory, new.wording):
            return
        self._report.drift[name] = EDITED if is_edited else OUT_OF_DATE if name in self._rules else MISSING
        if self._check:
            return
        with naming(self._folder.path / name):
            file = TextFile(self._folder, name, self._found.get(name))
            if text is None:
                file.remove()
            else:
                file.replace(file.native(text))
        self._report.changed = True
