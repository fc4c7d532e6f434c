"""A receipt names the versions that a recall served. It is signed, so recall need write nothing."""

from django.core import signing

from memoryreview.models import Project, Receipt, Version
from memoryreview.text.cleaning import digest

_PREFIX = "ver_"


def issue(project_id: int, version_ids: list[str]) -> str:
    return _signer(project_id).sign(".".join(["r1", *(pk.removeprefix(_PREFIX) for pk in version_ids)]))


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
    return sorted(_PREFIX + name for name in unsigned.split(".")[1:])


def _signer(project_id: int) -> signing.Signer:
    return signing.Signer(salt=f"memoryreview.receipt.{project_id}")
