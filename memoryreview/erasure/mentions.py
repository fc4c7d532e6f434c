"""Finds rows that name the subject or repeat erased text without descending from it. They are kept."""

from memoryreview.erasure import lessons
from memoryreview.erasure.erased_text import ErasedText
from memoryreview.erasure.lessons import LessonIds, Wording, has_no_other_source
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
_MAX_EPISODES_READ = 1000

# Maps (a row's model, its id, its owner's model) to the id of the owning memory, proposal or case.
Mentions = dict[tuple[type[Sealed], object, type[Sealed]], str]


def find_mentions(erased_text: ErasedText, project: Project) -> Mentions:
    found: Mentions = {}
    for model, column, owner, texts in _SEARCHED:
        rows = model._default_manager.filter(project=project, **{f"{texts[0]}__isnull": False})
        for pk, seq, owner_id, *values in rows.values_list("pk", "seq", column, *texts).iterator():
            if owner_id and any(erased_text.mentioned_in(value, seq) for value in values if value):
                found[model, pk, owner] = owner_id
    return found


def lessons_with(found: Mentions) -> LessonIds:
    return LessonIds(
        *({pk for (*_, owner), pk in found.items() if owner is kind} for kind in (Memory, Proposal))
    )


def add_to_plan(plan: Plan, erased_text: ErasedText, found: Mentions) -> None:
    """List the surviving mentions in the plan, once everything to erase has been added to it.

    A served memory will be flagged for a recheck, and a pending proposal will get a comment.
    """
    surviving = {key: pk for key, pk in found.items() if key[1] not in plan.rows[key[0]]}
    for (model, pk, owner), owner_id in surviving.items():
        if model in (Comment, Decision):
            plan.mentions[model].add(pk)
        else:
            plan.mentions[owner].add(owner_id)
    if plan.empty:
        return
    plan.mentions[Episode] = _served_and_repeating(plan, erased_text)
    current = {pk for model, pk, _ in surviving if model in (Version, Revision)}
    served = Memory.objects.exclude(current__status=Status.RETIRED).select_related("family", "current")
    plan.mentions[Memory] |= {
        each.pk for each in plan.flagged if _may_paraphrase(plan, erased_text, each.current)
    }
    plan.flagged += [
        each
        for each in among(served, "current", current)
        if each.pk not in plan.memories and _repeats(plan, erased_text, each.current)
    ]
    waiting = Proposal.objects.filter(state=State.PENDING).select_related("family", "current")
    plan.warned += [
        each
        for each in among(waiting, "current", current)
        if each not in plan.warned and _repeats(plan, erased_text, each.current)
    ]


def _repeats(plan: Plan, erased_text: ErasedText, wording: Wording) -> bool:
    """Return whether the wording names the subject, or repeats erased text that its own sources lack."""
    text = _whole_text(wording)
    found = erased_text.uncommon_in(text, wording.seq)
    return erased_text.names_subject(text) or has_no_other_source(plan, found, wording.sources.all())


def _may_paraphrase(plan: Plan, erased_text: ErasedText, version: Version) -> bool:
    """Return whether the version shares a word with an erased source that its other sources lack."""
    return has_no_other_source(
        plan, erased_text.paraphrased_in(_whole_text(version), version.seq), version.sources.all()
    )


def _whole_text(wording: Wording) -> str:
    return "\n".join(getattr(wording, name) or "" for name in wording.private)


def _served_and_repeating(plan: Plan, erased_text: ErasedText) -> set[str]:
    """Return other episodes that were served erased text and repeat it. They are listed, never erased."""
    found = set()
    for episodes in in_batches(
        Episode.objects.filter(erased_seq=None), "served", lessons.tainted_receipts(plan)
    ):
        newest = episodes.order_by("-seq").values_list("pk", "seq", "search_text")[:_MAX_EPISODES_READ]
        found |= {pk for pk, seq, text in newest.iterator(20) if erased_text.mentioned_in(text, seq)}
    return found - plan.rows[Episode]
