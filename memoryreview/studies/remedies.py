"""Finds the version that a study blames, and builds the proposal that would fix the decline."""

from typing import Any

from django.db.models import QuerySet

from memoryreview.models import Study, Version
from memoryreview.models.content import PROSE
from memoryreview.schemas.proposals import ProposalIn
from memoryreview.studies import states, summary
from memoryreview.studies.search import Pair
from memoryreview.studies.trials import StudyTrials
from memoryreview.vocabulary import SERVES_TEXT, Op, Status


def versions_of_change(study: Study, arm: str) -> QuerySet[Version]:
    """Return the versions written by the change that led to this state.

    A merge or rollback writes several.
    """
    versions = states.versions_for(study.family, states.cases_of(study))
    return versions.filter(seq=states.seq_of(arm) or 0).select_related("memory__current").order_by("pk")


def chief_version(study: Study, arm: str) -> Version | None:
    """Return the main version of that change. For a merge, that is the new memory's."""
    return min(
        versions_of_change(study, arm), key=lambda version: version.status == Status.RETIRED, default=None
    )


def find_culprit(study: Study, pair: Pair) -> Version | None:
    """Return the version that makes the difference between the two states."""
    if version_id := states.left_out(pair.better):
        return Version.objects.get(pk=version_id)
    return chief_version(study, pair.worse)


def stands(version: Version) -> bool:
    """Return whether the memory still has this version's text and status, even if under a newer version."""
    current = version.memory.current
    same = all(getattr(version, name) == getattr(current, name) for name in ("status", *PROSE))
    return same and current.erased_seq is None


def can_undo(study: Study, arm: str) -> bool:
    """Return whether one proposal could reverse the change that led to this state."""
    versions = list(versions_of_change(study, arm))
    served = [version for version in versions if version.status != Status.RETIRED] or versions
    return len(served) == 1 and stands(served[0])


def suggest_fix(trials: StudyTrials) -> ProposalIn | None:
    """Return a proposal that would fix the decline, or None if, say, a reviewer has already fixed it."""
    study, culprit, fall = trials.study, trials.study.culprit, trials.study.report.narrowest
    if culprit and fall and states.left_out(fall.better.arm):
        return _build_proposal(study, culprit, summary.RETIRE, op=Op.RETIRE) if stands(culprit) else None
    if culprit and fall and can_undo(study, fall.worse.arm):
        return _build_reversal(study, culprit)
    if suspect := _least_useful(trials):
        return _build_proposal(
            study, suspect, summary.DOWNGRADE, op=Op.UPDATE, confidence=(suspect.confidence or 0) / 2
        )
    return None


def _build_reversal(study: Study, culprit: Version) -> ProposalIn | None:
    earlier = culprit.memory.versions.filter(number=culprit.number - 1, erased_seq=None).first()
    if earlier is None or earlier.status not in SERVES_TEXT:
        retired = culprit.status == Status.RETIRED
        return None if retired else _build_proposal(study, culprit, summary.RETIRE, op=Op.RETIRE)
    wording, advice = earlier.content.wording(), summary.REVERT.format(number=earlier.number)
    if culprit.status == Status.RETIRED:
        # A retired memory cannot be a target.
        return _build_proposal(study, earlier, advice, op=Op.ADD, targets=[], **wording)
    return _build_proposal(study, earlier, advice, op=Op.UPDATE, **wording)


def _least_useful(trials: StudyTrials) -> Version | None:
    """Return the active version that was missed least when left out. On a tie, the newest."""
    scores, now = trials.scores, states.at(trials.history[-1])
    gains = {
        pk: scores.drop(states.without(pk), now, scores.looks[0])
        for pk in trials.study.served
        if states.without(pk) in scores.tried
    }
    active = Version.objects.filter(pk__in=gains, status=Status.ACTIVE).select_related("memory__current")
    return max(filter(stands, active), key=lambda version: (gains[version.pk], version.seq), default=None)


def _build_proposal(study: Study, version: Version, advice: str, **fields: Any) -> ProposalIn | None:
    memory = version.memory
    sources = version.sources.filter(episode__erased_seq=None).values("episode", "stance")
    body = {
        "family": memory.family.name,
        "subject": memory.subject,
        "targets": [{"memory": memory.pk, "version": memory.current.number}],
        "sources": list(sources),
        "rationale": f"{summary.message(study)} {advice}",
    }
    return ProposalIn.read(body | fields) if sources else None
