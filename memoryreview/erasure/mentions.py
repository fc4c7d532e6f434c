"""What names the subject or repeats erased words, without descending from them. It is listed, and stays."""

from memoryreview.erasure import descendants
from memoryreview.erasure.descendants import Lessons
from memoryreview.erasure.erased_text import ErasedText
from memoryreview.erasure.lessons import Worded, unexplained
from memoryreview.erasure.plan import Plan
from memoryreview.models import (
    Case,
    Comment,
    Decision,
    Episode,
    Memory,
    Project,
    Proposal,
    Revision,
    Sealed,
    Version,
)
from memoryreview.models.queries import among, in_batches
from memoryreview.vocabulary import State, Status

# For each table: the column that names its memory, proposal or case, that table, and the columns to read.
_SEARCHED: list[tuple[type[Sealed], str, type[Sealed], tuple[str, ...]]] = [
    (Version, "memory", Memory, Version.private),
    (Revision, "proposal", Proposal, Revision.private),
    (Comment, "proposal", Proposal, ("text",)),
    (Decision, "proposal", Proposal, ("reason",)),
    (Decision, "versions__memory", Memory, ("reason",)),
    (Case, "pk", Case, ("task",)),
]
_MOST_EPISODES_READ = 1000

# From a row's table, its id and its owner's table, to its owner's id.
Mentions = dict[tuple[type[Sealed], object, type[Sealed]], str]


def find(traces: ErasedText, project: Project) -> Mentions:
    found: Mentions = {}
    for model, column, owner, texts in _SEARCHED:
        rows = model._default_manager.filter(project=project, **{f"{texts[0]}__isnull": False})
        for pk, seq, owner_id, *values in rows.values_list("pk", "seq", column, *texts).iterator():
            if owner_id and any(traces.mentioned_in(value, seq) for value in values if value):
                found[model, pk, owner] = owner_id
    return found


def lessons_with(found: Mentions) -> Lessons:
    return Lessons(
        *({pk for (*_, owner), pk in found.items() if owner is kind} for kind in (Memory, Proposal))
    )


def note(plan: Plan, traces: ErasedText, found: Mentions) -> None:
    """Call it last. A served memory is flagged for a recheck, and a waiting proposal gets a comment."""
    staying = {key: pk for key, pk in found.items() if key[1] not in plan.rows[key[0]]}
    for (model, pk, owner), owner_id in staying.items():
        if model in (Comment, Decision):
            plan.mentions[model].add(pk)
        else:
            plan.mentions[owner].add(owner_id)
    if plan.empty:
        return
    plan.mentions[Episode] = _served_and_repeating(plan, traces)
    current = {pk for model, pk, _ in staying if model in (Version, Revision)}
    served = Memory.objects.exclude(current__status=Status.RETIRED).select_related("family", "current")
    plan.mentions[Memory] |= {each.pk for each in plan.flagged if _may_retell(plan, traces, each.current)}
    plan.flagged += [
        each
        for each in among(served, "current", current)
        if each.pk not in plan.memories and _repeats(plan, traces, each.current)
    ]
    waiting = Proposal.objects.filter(state=State.PENDING).select_related("family", "current")
    plan.warned += [
        each
        for each in among(waiting, "current", current)
        if each not in plan.warned and _repeats(plan, traces, each.current)
    ]


def _repeats(plan: Plan, traces: ErasedText, worded: Worded) -> bool:
    """Words that its own sources hold do not count."""
    text = _whole_text(worded)
    found = traces.uncommon_in(text, worded.seq)
    return traces.names_subject(text) or unexplained(plan, found, worded.sources.all())


def _may_retell(plan: Plan, traces: ErasedText, version: Version) -> bool:
    """It shares a word with an erased source that its other sources lack."""
    return unexplained(plan, traces.retold_in(_whole_text(version), version.seq), version.sources.all())


def _whole_text(worded: Worded) -> str:
    return "\n".join(getattr(worded, name) or "" for name in worded.private)


def _served_and_repeating(plan: Plan, traces: ErasedText) -> set[str]:
    """Other people's episodes are never destroyed for what was put in their prompt."""
    found = set()
    for episodes in in_batches(
        Episode.objects.filter(erased_seq=None), "served", descendants.tainted_receipts(plan)
    ):
        newest = episodes.order_by("-seq").values_list("pk", "seq", "search_text")[:_MOST_EPISODES_READ]
        found |= {pk for pk, seq, text in newest.iterator(20) if traces.mentioned_in(text, seq)}
    return found - plan.rows[Episode]
