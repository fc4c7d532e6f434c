"""A receipt names the versions that a recall served. It is signed, so recall need write nothing."""

from contextlib import suppress
from dataclasses import dataclass, field

from django.core import signing

from memoryreview.lib.text.cleaning import digest
from memoryreview.models import Project, Receipt, Version

_PREFIX = "ver_"
# Each kind is marked by its first letter, and its ids lose this prefix.
_EXTRAS = {"notes": "note_", "examples": "ep_", "conversations": "ep_"}
# With a hundred versions, a receipt stays within 4 KB.
_MOST_EXTRAS = 80


@dataclass
class Extras:
    """The ids of what a recall gave beside memory."""

    notes: list[str] = field(default_factory=list)
    examples: list[str] = field(default_factory=list)
    conversations: list[str] = field(default_factory=list)
    # How many more there were than a receipt has room for.
    unnamed: int = 0


def issue(project_id: int, version_ids: list[str], extras: Extras | None = None) -> str:
    parts = ["r1", *(pk.removeprefix(_PREFIX) for pk in version_ids)]
    if extras:
        named = [f"{kind[0]}-{pk.partition('_')[2]}" for kind in _EXTRAS for pk in getattr(extras, kind)]
        more = len(named) - _MOST_EXTRAS
        parts += named[:_MOST_EXTRAS] + [f"u-{more}"] * (more > 0)
    return _signer(project_id).sign(".".join(parts))


def extras(project_id: int, receipt: str | None) -> Extras:
    found = Extras()
    with suppress(signing.BadSignature):
        for part in _signer(project_id).unsign(receipt or "").split("."):
            letter, _, name = part.rpartition("-")
            if letter == "u":
                found.unnamed = int(name)
            elif kind := next((kind for kind in _EXTRAS if kind[0] == letter), None):
                getattr(found, kind).append(_EXTRAS[kind] + name)
    return found


def version_ids(project_id: int, receipt: str) -> list[str] | None:
    """None if the receipt is forged, damaged or another project's."""
    try:
        return _named(_signer(project_id).unsign(receipt))
    except signing.BadSignature:
        return None


def resolve(project: Project, receipt: str) -> Receipt | None:
    """The set of versions that a receipt names, or None if it is bad or names none."""
    if not (ids := version_ids(project.pk, receipt)):
        return None
    if known := Receipt.objects.filter(pk=digest(ids), project=project).first():
        return known
    # A restored backup may lack versions that were served after it was made.
    if Version.objects.filter(pk__in=ids, project=project).count() < len(ids):
        return None
    served = Receipt.objects.create(pk=digest(ids), project=project)
    served.versions.add(*ids)  # type: ignore[arg-type]
    return served


def relink() -> None:
    """Gives each set that has lost its versions those that an episode's receipt names.

    The set's id is their digest, so this needs no key, and cannot be misled.
    """
    for served in Receipt.objects.filter(versions=None):
        for receipt in served.episodes.exclude(receipt=None).values_list("receipt", flat=True)[:1]:
            if digest(ids := _named((receipt or "").rpartition(":")[0])) == served.pk:
                served.versions.add(*ids)  # type: ignore[arg-type]


def _named(unsigned: str) -> list[str]:
    return sorted(_PREFIX + name for name in unsigned.split(".")[1:] if "-" not in name)


def _signer(project_id: int) -> signing.Signer:
    return signing.Signer(salt=f"memoryreview.receipt.{project_id}")
