"""A receipt lists the versions that a recall served. It is signed, so that recall need not write anything."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from django.conf import settings
from django.core import signing
from django.db.models import Count, QuerySet

from memoryreview.lib.signer import signer
from memoryreview.lib.text.cleaning import digest
from memoryreview.models import Project, Receipt, Version
from memoryreview.models.prepared import prepared
from memoryreview.models.queries import insert_many, insert_values, unsaved

_PREFIX, _TRIAL_PREFIX = "ver_", "trl_"
# In a receipt, an extra's id prefix is replaced by the first letter of its kind.
_EXTRAS = {"notes": "note_", "examples": "ep_", "conversations": "ep_"}
# With a hundred versions, a receipt stays within 4 KB.
_MAX_EXTRAS = 80
_IDS_AT_A_TIME = 60


@dataclass
class Extras:
    """The ids of what a recall served besides memories."""

    notes: list[str] = field(default_factory=list)
    examples: list[str] = field(default_factory=list)
    conversations: list[str] = field(default_factory=list)
    # How many more there were than a receipt has room for.
    unnamed: int = 0


class TrialMark(NamedTuple):
    """Says that a recall's prompt depended on its arm of a trial. See `exposures.Assignment`."""

    trial_id: str
    unit: str
    masked_got_text: bool


def issue(
    project_id: int, version_ids: list[str], extras: Extras | None = None, trials: Sequence[TrialMark] = ()
) -> str:
    """Return a signed receipt for the versions, extras and trials."""
    parts = ["r1", *(pk.removeprefix(_PREFIX) for pk in version_ids)]
    parts += [f"t-{pk.removeprefix(_TRIAL_PREFIX)}_{unit}{bit:d}" for pk, unit, bit in trials]
    if extras:
        named = [f"{kind[0]}-{pk.partition('_')[2]}" for kind in _EXTRAS for pk in getattr(extras, kind)]
        more = len(named) - _MAX_EXTRAS
        parts += named[:_MAX_EXTRAS] + [f"u-{more}"] * (more > 0)
    return _signer(project_id).sign(".".join(parts))


def extras(project_id: int, receipt: str | None) -> Extras:
    """Return the extras that a receipt lists. An invalid receipt lists none."""
    found = Extras()
    with suppress(signing.BadSignature):
        for part in _signer(project_id).unsign(receipt or "").split("."):
            letter, _, name = part.rpartition("-")
            if letter == "u":
                found.unnamed = int(name)
            elif kind := next((kind for kind in _EXTRAS if kind[0] == letter), None):
                getattr(found, kind).append(_EXTRAS[kind] + name)
    return found


def trial_marks(project_id: int, receipt: str | None) -> list[TrialMark]:
    """Return the marks of the trials that a receipt names. An invalid receipt names none."""
    if receipt and ".t-" in receipt:
        with suppress(signing.BadSignature):
            parts = _signer(project_id).unsign(receipt).split(".")
            marks = (part.removeprefix("t-").split("_") for part in parts if part.startswith("t-"))
            return [TrialMark(_TRIAL_PREFIX + name, rest[:-1], rest[-1] == "1") for name, rest in marks]
    return []


def version_ids(project_id: int, receipt: str) -> list[str] | None:
    """Return the receipt's version ids, or None if it is forged, damaged or another project's."""
    try:
        return _parse_version_ids(_signer(project_id).unsign(receipt))
    except signing.BadSignature:
        return None


def resolve(project: Project, receipts: Iterable[str | None]) -> dict[str | None, str]:
    """Return the id of each receipt's `Receipt` row, which is created if need be.

    A receipt that is invalid or names no version is left out.
    """
    listed = {each: ids for each in set(receipts) if each and (ids := version_ids(project.pk, each))}
    found: dict[str | None, str] = {receipt: digest(ids) for receipt, ids in listed.items()}
    if not found:
        return {}
    stored = {pk for (pk,) in _stored(tuple(found.values()), project.pk)}
    new = {found[receipt]: ids for receipt, ids in listed.items() if found[receipt] not in stored}
    if new and not _all_exist({pk for ids in new.values() for pk in ids}, project):
        # A restored backup may lack versions that were served after it was made.
        new = {pk: ids for pk, ids in new.items() if _all_exist(set(ids), project)}
    if new:
        insert_many([unsaved(Receipt, id=pk, project_id=project.pk) for pk in new])
        links = [(pk, version) for pk, ids in new.items() for version in ids]
        insert_values(f"{Receipt.versions.through._meta.db_table} (receipt_id, version_id)", links)
    return {receipt: pk for receipt, pk in found.items() if pk in stored or pk in new}


def _all_exist(version_ids: set[str], project: Project) -> bool:
    ids = tuple(version_ids)
    batches = (ids[start : start + _IDS_AT_A_TIME] for start in range(0, len(ids), _IDS_AT_A_TIME))
    return all(_count_by_project(batch) == [(project.pk, len(batch))] for batch in batches)


@prepared
def _stored(ids: tuple[str, ...], project_id: int) -> QuerySet[Receipt, Any]:
    return Receipt.objects.filter(pk__in=ids, project=project_id).values_list("pk")


@prepared
def _count_by_project(ids: tuple[str, ...]) -> QuerySet[Version, Any]:
    return Version.objects.filter(pk__in=ids).order_by().values_list("project").annotate(Count("pk"))


def relink() -> None:
    """Restore the versions of each `Receipt` row that has none, from an episode's signed receipt.

    The row's id is the digest of its versions, so this is safe without checking the signature.
    """
    for served in Receipt.objects.filter(versions=None):
        for receipt in served.episodes.exclude(receipt=None).values_list("receipt", flat=True)[:1]:
            if digest(ids := _parse_version_ids((receipt or "").rpartition(":")[0])) == served.pk:
                served.versions.add(*ids)  # type: ignore[arg-type]


def _parse_version_ids(unsigned: str) -> list[str]:
    return sorted(_PREFIX + name for name in unsigned.split(".")[1:] if "-" not in name)


def _signer(project_id: int) -> signing.Signer:
    return signer(f"memoryreview.receipt.{project_id}", settings.SECRET_KEY)
