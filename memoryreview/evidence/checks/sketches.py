"""A MinHash index that finds proposals and withdrawn versions with similar words."""

import hashlib

import numpy as np
from django.db.models import Count, Max

from memoryreview.lib.text.terms import terms
from memoryreview.models import Proposal, Sketch, Version

# Two min-hashes to a band: texts that share half their terms meet in some band 99 times in 100.
_BANDS = 16


def _hash(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), "big", signed=True)


_MULTIPLIERS = np.array([_hash(str(number)) | 1 for number in range(2 * _BANDS)], np.int64)


def sketch(family_id: str, subject: str | None, text: str | None) -> list[int]:
    """Return a text's band hashes. They include the family and subject, so no match crosses either."""
    hashes = np.array([_hash(term) for term in set(terms(text or ""))], np.int64)
    if not len(hashes):
        return []
    least = np.outer(hashes, _MULTIPLIERS).min(axis=0).reshape(_BANDS, 2)
    return [_hash(repr((family_id, subject, band))) for band in least.tolist()]


def remember_proposal(proposal: Proposal) -> None:
    forget_proposal(proposal)
    values = sketch(proposal.family_id, proposal.subject, proposal.current.text)
    Sketch.objects.bulk_create(Sketch(value=value, proposal=proposal) for value in values)


def forget_proposal(proposal: Proposal) -> None:
    Sketch.objects.filter(proposal=proposal).delete()


def remember_version(version: Version) -> None:
    if not Sketch.objects.filter(version=version).exists():
        values = sketch(version.memory.family_id, version.memory.subject, version.text)
        Sketch.objects.bulk_create(Sketch(value=value, version=version) for value in values)


def nearest(values: list[int], column: str, limit: int, **conditions: object) -> list[str]:
    """Return ids of proposals or versions, the most similar first and then the newest."""
    rows = Sketch.objects.filter(value__in=values, **{f"{column}__isnull": False}, **conditions)
    ranked = rows.values(column).annotate(shared=Count("pk"), last=Max("pk")).order_by("-shared", "-last")
    return [row[column] for row in ranked[:limit]]
