"""Finds the steps of other episodes that went wrong in the same way as those that a proposal cites."""

from collections import Counter
from collections.abc import Iterator

from django.db.models import F, Q, QuerySet

from memoryreview.lib.text.tool_calls import tool_calls
from memoryreview.models import Episode, Occurrence, Pattern, PatternScan, Proposal, Replay, Source
from memoryreview.vocabulary import PatternKind

# A correction does not say which of the agent's steps was the wrong one.
_KINDS = (PatternKind.TOOL_ERROR, PatternKind.DIAGNOSIS)
_OCCURRENCES_READ, _UNSCANNED_READ = 2000, 10


def cited_episodes(proposal: Proposal) -> QuerySet[Episode]:
    """Return the sources of every revision."""
    return Episode.objects.filter(pk__in=Source.objects.filter(revision__proposal=proposal).values("episode"))


def patterns_of(proposal: Proposal) -> list[Pattern]:
    """Return the patterns that it was written for or, failing that, those that most of its sources are in."""
    if linked := list(proposal.patterns.all()):
        return [each for each in linked if each.kind in _KINDS]
    cited = Occurrence.objects.filter(
        episode__in=cited_episodes(proposal), pattern__family=proposal.family_id, pattern__kind__in=_KINDS
    )
    counts = Counter(cited.values_list("pattern", flat=True))
    most = max(counts.values(), default=0)
    return list(Pattern.objects.filter(pk__in=[pk for pk, count in counts.items() if count == most]))


def used_tasks(proposal: Proposal) -> set[str]:
    """Return the keys of the tasks that a step case must not be on: its sources' and the written cases'."""
    cited = list(cited_episodes(proposal).only("task_digest", "metadata"))
    written = proposal.family.cases.filter(removed=False, step=None).values_list("task_digest", flat=True)
    digests = filter(None, [*written, *(each.task_digest for each in cited)])
    return {each.task_key for each in cited} | {each[:32] for each in digests}


def held_out_failures(proposal: Proposal, *, has_judge: bool) -> Iterator[Occurrence]:
    """Yield failing steps on other tasks: its patterns' first, then other errors of the same tools.

    The oldest come first, so that a new episode cannot replace a known result.
    """
    if not (patterns := patterns_of(proposal)):
        return
    tools = [each.tool for each in patterns if each.tool]
    alike = proposal.family.patterns.filter(kind=PatternKind.TOOL_ERROR, tool__in=tools, muted=False)
    steps = Occurrence.objects.filter(step__isnull=False).order_by("seq")
    steps = steps if has_judge else steps.filter(recovery_step__isnull=False)
    steps = steps if proposal.subject is None else steps.filter(subject=proposal.subject)
    used = used_tasks(proposal)
    for wanted in (Q(pattern__in=patterns), Q(pattern__in=alike) & ~Q(pattern__in=patterns)):
        rows = steps.filter(wanted).annotate(task_digest=F("episode__task_digest"))
        for each in rows[:_OCCURRENCES_READ].iterator(100):
            if each.task_digest and used.isdisjoint({each.task_key, each.task_digest[:32]}):
                yield each


def awaits_scan(proposal: Proposal) -> bool:
    """Return whether a source has a tool error that the search for patterns has yet to reach."""
    unscanned = cited_episodes(proposal).filter(seq__gt=_scanned_to(proposal.project_id)).only("messages")
    return any(call.error for each in unscanned[:_UNSCANNED_READ] for call in tool_calls(each.turns))


def scan_is_behind(replay: Replay) -> bool:
    """Return whether an episode from before the replay was queued has yet to be searched for patterns."""
    return replay.family.episodes.filter(seq__gt=_scanned_to(replay.project_id), seq__lt=replay.seq).exists()


def _scanned_to(project_id: int) -> int:
    return PatternScan.objects.filter(project=project_id).values_list("seq", flat=True).first() or 0
