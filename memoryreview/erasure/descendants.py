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
    """Return the lessons that ever cited an erased episode, and all made from them by an update or a merge.

    Nothing outside this set may be erased. An agent that was served the erased text can learn it again, so a
    lesson in `repeating` is included if it cites an episode that was served that text.
    """
    found = _lessons_citing("episode", plan.rows[Episode])
    found.memories |= plan.rows[Memory]
    found.proposals |= plan.rows[Proposal]
    if plan.rows[Episode]:
        relearnt = _lessons_citing("episode__served", tainted_receipts(plan))
        found.memories |= relearnt.memories & repeating.memories
        found.proposals |= relearnt.proposals & repeating.proposals
    # A decision can also retire or restore another memory, whose text is not the proposal's.
    made = Version.objects.filter(restores=None).exclude(status=Status.RETIRED)
    size = 0
    while size < (size := len(found.memories) + len(found.proposals)):
        found.proposals |= _related_ids(
            Revision.objects.all(), "targets__version__memory", found.memories, "proposal"
        )
        found.memories |= _related_ids(made, "decision__proposal", found.proposals, "memory")
    # Add the proposals that wrote an erased version, or had an erased episode suggested as a source.
    found.proposals |= _related_ids(Version.objects.all(), "pk", plan.rows[Version], "decision__proposal")
    found.proposals |= _related_ids(Source.objects.all(), "episode", plan.rows[Episode], "suggested_for")
    return found


def tainted_receipts(plan: Plan) -> set[str]:
    """Return the receipts that name an erased version."""
    return _related_ids(Receipt.versions.through.objects.all(), "version", plan.rows[Version], "receipt")


def _lessons_citing(lookup: str, values: set[str]) -> Lessons:
    sources = Source.objects.all()
    return Lessons(
        _related_ids(sources, lookup, values, "version__memory"),
        _related_ids(sources, lookup, values, "revision__proposal"),
    )


def _related_ids(rows: QuerySet[Model], lookup: str, values: Iterable[str], column: str) -> set[str]:
    batches = in_batches(rows, lookup, values)
    return {value for batch in batches for value in batch.values_list(column, flat=True) if value}
