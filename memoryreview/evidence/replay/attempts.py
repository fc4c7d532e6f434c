"""What earlier replays of the same words mean for this one."""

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


def lineage(proposal: Proposal) -> QuerySet[Replay]:
    """The replays of this proposal, and of any words that it has had."""
    revisions = [proposal.current] if proposal.current.number == 1 else proposal.revisions.all()
    marks = {revision_fingerprint(proposal, revision) for revision in revisions}
    return Replay.objects.filter(Q(proposal=proposal) | Q(mark__in=marks))


def earlier_attempts(replay: Replay) -> int:
    """A replay that showed no result was no look at the data. Nor is a rerun a new attempt."""
    others = lineage(replay.its_proposal).exclude(pk=replay.pk)
    scored = Run.objects.filter(replay__in=others, state=Progress.DONE).values("replay")
    looked = others.filter(Q(verdict__isnull=False) | Q(pk__in=scored)).values_list("revision", "tags")
    attempts = {(revision, tuple(tags or ())) for revision, tags in looked}
    return len(attempts - {(replay.revision_id or "", tuple(replay.tags or ()))})


def standing_failure(proposal: Proposal) -> Verdict | None:
    """Rule 8: a fail sticks to later revisions and equal resubmissions until a replay ends without one."""
    if own := failure_of(revision_fingerprint(proposal, proposal.current)):
        return own
    return _standing(Verdict.objects.filter(replay__in=lineage(proposal)))


def failure_of(mark: str) -> Verdict | None:
    return _standing(Verdict.objects.filter(replay__mark=mark))


def _standing(verdicts: QuerySet[Verdict]) -> Verdict | None:
    # Nearly always so, and far quicker to ask than the join below.
    if not verdicts.exists():
        return None
    failure = None
    for verdict in verdicts.select_related("replay__revision").order_by("seq"):
        if verdict.result == Result.FAIL:
            failure = verdict
        elif failure and _answers(verdict, failure):
            failure = None
    return failure


def _answers(later: Verdict, failure: Verdict) -> bool:
    """An older replay does not, nor one that was narrowed to too few cases to tell."""
    narrowed = later.replay.tags and later.summary["cases"] < failure.summary["cases"]
    return later.replay.seq >= failure.replay.seq and not (narrowed and later.result not in PASSING)


def out_of_date(replay: Replay) -> bool:
    """Whether the memory that its arms were made from has changed. Other subjects' does not count."""
    proposal = replay.its_proposal
    if replay.frozen is None or not proposal.pending or proposal.family.changed_seq <= replay.plan.seq:
        return False
    changed = Memory.objects.filter(family=replay.family_id, changed_seq__gt=replay.plan.seq)
    drawn_on = changed.filter(Q(subject=None) | Q(subject=proposal.subject))
    # A decision that was undone leaves things as they were.
    return any(_differs(memory, replay.plan.seq) for memory in drawn_on.select_related("current"))


def _differs(memory: Memory, seq: int) -> bool:
    then = memory.versions.filter(seq__lte=seq).order_by("-number").first()
    return memory.current.standing != then.standing if then else memory.current.restores != 0
