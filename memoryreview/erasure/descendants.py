"""Which memories and proposals descend from what is erased. Nothing else may be destroyed."""

from collections.abc import Iterable
from dataclasses import dataclass

from django.db.models import Model, QuerySet

from memoryreview.erasure.plan import Plan
from memoryreview.models import Episode, Memory, Proposal, Receipt, Revision, Source, Version
from memoryreview.models.queries import in_batches
from memoryreview.vocabulary import Status


@dataclass
class Lessons:
    """Ids of memories and of proposals."""

    memories: set[str]
    proposals: set[str]


def descendants(plan: Plan, repeating: Lessons) -> Lessons:
    """Those that ever cited an erased episode, and all that was made from them by an update or a merge.

    An agent that was served erased words can learn them again. So those that repeat the words descend too,
    if they cite an episode that was served them.
    """
    found = _citing("episode", plan.rows[Episode])
    found.memories |= plan.rows[Memory]
    found.proposals |= plan.rows[Proposal]
    if plan.rows[Episode]:
        relearnt = _citing("episode__served", tainted_receipts(plan))
        found.memories |= relearnt.memories & repeating.memories
        found.proposals |= relearnt.proposals & repeating.proposals
    # A decision can also retire a neighbour or bring one back, whose words are not the proposal's.
    made = Version.objects.filter(restores=None).exclude(status=Status.RETIRED)
    size = 0
    while size < (size := len(found.memories) + len(found.proposals)):
        found.proposals |= _column(
            Revision.objects.all(), "targets__version__memory", found.memories, "proposal"
        )
        found.memories |= _column(made, "decision__proposal", found.proposals, "memory")
    # These wrote the words that go.
    found.proposals |= _column(Version.objects.all(), "pk", plan.rows[Version], "decision__proposal")
    found.proposals |= _column(Source.objects.all(), "episode", plan.rows[Episode], "suggested_for")
    return found


def tainted_receipts(plan: Plan) -> set[str]:
    """Those that name a version which goes."""
    return _column(Receipt.versions.through.objects.all(), "version", plan.rows[Version], "receipt")


def _citing(lookup: str, values: set[str]) -> Lessons:
    sources = Source.objects.all()
    return Lessons(
        _column(sources, lookup, values, "version__memory"),
        _column(sources, lookup, values, "revision__proposal"),
    )


def _column(rows: QuerySet[Model], lookup: str, values: Iterable[str], column: str) -> set[str]:
    batches = in_batches(rows, lookup, values)
    return {value for batch in batches for value in batch.values_list(column, flat=True) if value}
