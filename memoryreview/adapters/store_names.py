"""Where a store's namespaces and keys are kept: in which family, for which subject, at which path."""

import hashlib
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import unquote

from memoryreview.lib import limits
from memoryreview.lib.text.cleaning import clean_name

Namespace = tuple[str, ...]

FAMILY, SUBJECT = "{family}", "{subject}"
# An escape has two digits, so neither of these can come from one.
_EMPTY, _HASHED = "%", "%#"
_SERVERS_FOLDERS = ("scratch/", "examples/")


@dataclass(frozen=True)
class Place:
    """One family's memory of one subject, or with no subject its shared memory."""

    root: Namespace
    family: str
    subject: str | None


class Layout:
    """A pattern for a namespace's first labels, such as "{family}/{subject}"."""

    def __init__(self, pattern: str, family: str | None) -> None:
        self.pattern, self.labels, self._family = pattern, tuple(pattern.split("/")), family
        for label in self.labels:
            is_slot = label in (FAMILY, SUBJECT) and self.labels.count(label) == 1
            if not is_slot and not re.fullmatch(r"[^{}.]+", label):
                raise ValueError(
                    f"In the layout {pattern!r}, each label must be a word, or {FAMILY} or {SUBJECT} once."
                )
        if (FAMILY in self.labels) == (family is not None):
            raise ValueError(f"Either put {FAMILY} in the layout {pattern!r} or pass `family`, and not both.")

    def named(self, prefix: Namespace) -> dict[str, str] | None:
        """What the prefix says of the family and the subject, or None if it does not fit."""
        named = {} if self._family is None else {FAMILY: self._family}
        for label, given in zip(self.labels, prefix, strict=False):
            if given == "*":
                continue
            if label in (FAMILY, SUBJECT):
                named[label] = given
            elif label != given:
                return None
        return named

    def place(self, named: dict[str, str]) -> Place:
        for name in named.values():
            # The server would take " kim" for "kim", and serve one's memory to the other.
            if name != clean_name(name) or not name:
                raise ValueError(f"{name!r} cannot name a family or subject: it must be trimmed, and in NFC.")
        return Place(
            tuple(named.get(label, label) for label in self.labels), named[FAMILY], named.get(SUBJECT)
        )


def locate(layouts: Sequence[Layout], namespace: Namespace) -> Place | None:
    """The first layout that fits decides."""
    for layout in layouts:
        root = namespace[: len(layout.labels)]
        if len(root) == len(layout.labels) and (named := layout.named(root)) is not None:
            if "*" in root:
                raise ValueError(f'In {namespace}, "*" cannot name a family or subject.')
            return layout.place(named)
    return None


def is_in(layouts: Sequence[Layout], place: Place, folders: Namespace) -> bool:
    """Whether the namespace of these folders leads back to the place, and no other layout claims it."""
    try:
        return locate(layouts, place.root + folders) == place
    except ValueError:
        return False


def path_for(folders: Namespace, key: str) -> str:
    """Labels and keys stay readable, as a reviewer sees the path."""
    above = "".join(f"{_escaped(label)}/" for label in folders)
    if above.startswith(_SERVERS_FOLDERS):
        above = _percent(above[0]) + above[1:]
    path = above + _escaped(key)
    if len(path) > limits.PATH_CHARACTERS:
        return above + _HASHED + hashlib.sha256(_escaped(key).encode()).hexdigest()
    return path


def is_hashed(path: str) -> bool:
    """Whether the key was too long for the path, and must be kept with the value."""
    return path.rpartition("/")[2].startswith(_HASHED)


def name_of(path: str, kept_key: str | None) -> tuple[Namespace, str]:
    """The inverse of `path_for`. A path that it cannot have made is a key as it stands."""
    try:
        *folders, key = (
            "" if part == _EMPTY else unquote(part, errors="surrogatepass") for part in path.split("/")
        )
    except UnicodeDecodeError:
        return (), path
    name = tuple(folders), kept_key or key
    return (
        name
        if path_for(*name) == path and all(label and "." not in label for label in folders)
        else ((), path)
    )


def _escaped(label: str) -> str:
    """Percent-encodes whatever the server would refuse, trim or normalise."""
    unsafe = "%/\\" if label.strip(". ") and label == label.strip() else "%/\\. "
    escaped = "".join(_percent(c) if c in unsafe or not c.isprintable() else c for c in label)
    if not unicodedata.is_normalized("NFC", escaped):
        escaped = "".join(c if c.isascii() else _percent(c) for c in escaped)
    return escaped or _EMPTY


def _percent(character: str) -> str:
    return "".join(f"%{byte:02X}" for byte in character.encode(errors="surrogatepass"))
