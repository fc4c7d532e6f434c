"""MinHash: a few numbers that texts with similar words share. They are stored, so they must never change."""

import hashlib

import numpy as np

from memoryreview.lib.text.terms import terms

# Two min-hashes to a band: texts that share half their terms meet in some band 99 times in 100.
_BANDS = 16


def _hash(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), "big", signed=True)


_MULTIPLIERS = np.array([_hash(str(number)) | 1 for number in range(2 * _BANDS)], np.int64)


def sketch(family_id: str, subject: str | None, text: str | None) -> list[int]:
    """Return a text's band hashes. They include the family and subject, so no match crosses either.

    The last stands for all its terms, so texts with the same words meet however many others are similar.
    """
    hashes = np.array([_hash(term) for term in set(terms(text or ""))], np.int64)
    if not len(hashes):
        return []
    least = np.outer(hashes, _MULTIPLIERS).min(axis=0).reshape(_BANDS, 2)
    return [_hash(repr((family_id, subject, band))) for band in (*least.tolist(), int(hashes.sum()))]
