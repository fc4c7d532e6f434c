"""Finds earlier replays of the same text: they raise the bar, and their failures still count."""

from django.db.models import Q, QuerySet

from memoryreview.lib.text.cleaning import digest, squash
from memoryreview.models import Content, Family, Memory, Proposal, Replay, Revision, Run, Verdict
from memoryreview.models.content import PROSE
from memoryreview.vocabulary import PASSING, Op, Progress, Result


def text_fingerprint(family: Family, subject: str | None, content: Content) -> str:
    return digest([family.pk, subject, [squash(getattr(content, name)) for name in PROSE]])


def revision_fingerprint(proposal: Proposal, revision: Revision) -> str:
    if proposal.op == Op.RETIRE:
        return digest([Op.RETIRE, sorted(version.memory_id for version in revision.target_versions)])
    return text_fingerprint(proposal.family, proposal.subject, revision.content_with([]))


def related_replays(proposal: Proposal) -> QuerySet[Replay]:
    """Return the replays of this proposal, and of any other with the same text as one of its revisions."""
    revisions = [proposal.current] if proposal.current.number == 1 else proposal.revisions.all()
    fingerprints = {revision_fingerprint(proposal, revision) for revision in revisions}
    return Replay.objects.filter(Q(proposal=proposal) | Q(mark__in=fingerprints))


def earlier_attempts(replay: Replay) -> int:
    """Count earlier attempts at this text. Replays with no result, and reruns of this one, do not count."""
    others = related_replays(replay.its_proposal).exclude(pk=replay.pk)
    scored = Run.objects.filter(replay__in=others, state=Progress.DONE).values("replay")
    with_results = others.filter(Q(verdict__isnull=False) | Q(pk__in=scored)).values_list("revision", "tags")
    attempts = {(revision, tuple(tags or ())) for revision, tags in with_results}
    return len(attempts - {(replay.revision_id or "", tuple(replay.tags or ()))})


def standing_failure(proposal: Proposal) -> Verdict | None:
    """Return the failed verdict that still blocks this proposal, if there is one.

    A failure carries over to later revisions and to equal proposals, until a replay ends without failing.
    """
    if own := failure_for_fingerprint(revision_fingerprint(proposal, proposal.current)):
        return own
    return _uncleared_failure(Verdict.objects.filter(replay__in=related_replays(proposal)))


def failure_for_fingerprint(fingerprint: str) -> Verdict | None:
    """Return the failed verdict that still blocks the text with this fingerprint, if there is one."""
    return _uncleared_failure(Verdict.objects.filter(replay__mark=fingerprint))


def _uncleared_failure(verdicts: QuerySet[Verdict]) -> Verdict | None:
    # There is nearly always none, and this query is much faster than the join below.
    if not verdicts.exists():
        return None
    failure = None
    for verdict in verdicts.select_related("replay__revision").order_by("seq"):
        if verdict.result == Result.FAIL:
            failure = verdict
        elif failure and _clears(verdict, failure):
            failure = None
    return failure


def _clears(later: Verdict, failure: Verdict) -> bool:
    """Return whether a verdict clears a failure.

    It does not if its replay is older, or if tags limited it to fewer cases and it did not pass.
    """
    narrowed = later.replay.tags and later.summary["cases"] < failure.summary["cases"]
    return later.replay.seq >= failure.replay.seq and not (narrowed and later.result not in PASSING)


def out_of_date(replay: Replay) -> bool:
    """Return whether the memory behind the replay's prompts has changed.

    Other subjects' memory is ignored.
    """
    proposal = replay.its_proposal
    if replay.frozen is None or not proposal.pending or proposal.family.changed_seq <= replay.plan.seq:
        return False
    changed = Memory.objects.filter(family=replay.family_id, changed_seq__gt=replay.plan.seq)
    relevant = changed.filter(Q(subject=None) | Q(subject=proposal.subject))
    # A decision that was undone leaves things as they were.
    return any(_changed_since(memory, replay.plan.seq) for memory in relevant.select_related("current"))


def _changed_since(memory: Memory, seq: int) -> bool:
    then = memory.versions.filter(seq__lte=seq).order_by("-number").first()
    return memory.current.standing != then.standing if then else memory.current.restores != 0
