"""A MinHash index that finds proposals and withdrawn versions with similar words."""

from collections import Counter, defaultdict

from django.db import connection

from memoryreview.lib.text.minhash import sketch
from memoryreview.models import Proposal, Sketch, Version
from memoryreview.models.queries import insert_many
from memoryreview.vocabulary import State

# A lookup reads only the newest rows of each band, so it costs the same however many texts are alike.
_ROWS_PER_BAND = 30
_NO_LIMIT = 2**62
_BAND = f"""SELECT * FROM (
    SELECT value, COALESCE(proposal_id, version_id) AS owner, seq FROM {Sketch._meta.db_table}
    WHERE value = %s AND state = %s AND seq < %s ORDER BY seq DESC LIMIT %s
) AS band"""


def remember_proposal(proposal: Proposal) -> None:
    forget_proposal(proposal)
    values = sketch(proposal.family_id, proposal.subject, proposal.current.text)
    insert_many(
        [Sketch(value=each, state=proposal.state, seq=proposal.seq, proposal=proposal) for each in values]
    )


def forget_proposal(proposal: Proposal) -> None:
    Sketch.objects.filter(proposal=proposal).delete()


def remember_version(version: Version) -> None:
    if not Sketch.objects.filter(version=version).exists():
        values = sketch(version.memory.family_id, version.memory.subject, version.text)
        insert_many(
            [Sketch(value=each, state=State.WITHDRAWN, seq=version.seq, version=version) for each in values]
        )


def nearest(values: list[int], state: State, limit: int, *, before: int | None = None) -> list[str]:
    """Return ids, the most similar first and then the newest: of proposals or, if withdrawn, of versions."""
    if not values:
        return []
    with connection.cursor() as cursor:
        arguments = [
            each for value in values for each in (value, str(state), before or _NO_LIMIT, _ROWS_PER_BAND)
        ]
        cursor.execute(" UNION ALL ".join([_BAND] * len(values)), arguments)
        rows = cursor.fetchall()
    bands, seqs = defaultdict(list), {}
    for value, owner, seq in rows:
        bands[value].append(owner)
        seqs[owner] = seq
    # An older text may be in a full band without being read, so the bands that were read whole count first.
    whole = Counter(owner for band in bands.values() if len(band) < _ROWS_PER_BAND for owner in band)
    shared = Counter(owner for band in bands.values() for owner in band)
    return sorted(seqs, key=lambda owner: (whole[owner], shared[owner], seqs[owner]), reverse=True)[:limit]
