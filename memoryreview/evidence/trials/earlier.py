"""Finds earlier trials of the same words: they raise the bar, and the harm that they showed still counts."""

from collections.abc import Iterable

from django.db.models import QuerySet

from memoryreview.evidence.replay.attempts import revision_fingerprint
from memoryreview.evidence.trials.figures import Figures
from memoryreview.lib.text.cleaning import digest, squash
from memoryreview.models import Content, Family, LiveTrial, Memory, Proposal, Revision, Verdict, Version
from memoryreview.models.content import PROSE
from memoryreview.vocabulary import PASSING, Op, TrialVerdict

_PUNCTUATION = ".,;:!?'\"`*。，！？"
_CLEAR_VERDICTS = (TrialVerdict.BETTER, TrialVerdict.WORSE, TrialVerdict.NO_DIFFERENCE)


def latest_trial(proposal: Proposal) -> LiveTrial | None:
    """Return the newest trial of the proposal's current revision."""
    if not proposal.family.trials_seq:
        return None
    own = (trial for trial in proposal.live_trials.all() if trial.revision_id == proposal.current_id)
    return max(own, key=lambda trial: trial.seq, default=None)


def did_better(proposal: Proposal) -> bool:
    trial = latest_trial(proposal)
    return trial is not None and trial.verdict == TrialVerdict.BETTER


def attempt_at_proposal(proposal: Proposal) -> int:
    return _attempt(_related(proposal, _ended(proposal.family)))


def attempt_at_withholding(version: Version) -> int:
    return _attempt(
        LiveTrial.objects.filter(withheld__memory=version.memory_id, withheld__text=version.text).only(
            "figures"
        )
    )


def _attempt(earlier: Iterable[LiveTrial]) -> int:
    return 1 + sum(Figures.of(trial).result.units > 0 for trial in earlier)


def standing_harm(proposal: Proposal) -> LiveTrial | None:
    """Return the trial whose verdict of `worse` still blocks this proposal.

    It carries over to later revisions and to equal proposals. A later trial that ends well clears it, and so
    does a passing replay of other words. A replay of the same words cannot outweigh real traffic.
    """
    harm = _last_if_worse(_related(proposal, _ended(proposal.family).filter(verdict__in=_CLEAR_VERDICTS)))
    if harm is None or _fingerprint(harm) == _of_revision(proposal, proposal.current):
        return harm
    passed = Verdict.objects.filter(replay__revision=proposal.current_id, result__in=PASSING)
    return None if passed.exists() else harm


def harm_from_text(memory: Memory, content: Content) -> LiveTrial | None:
    ended = _ended(memory.family).filter(verdict__in=_CLEAR_VERDICTS)
    return _last_if_worse([each for each in ended if _fingerprint(each) == _words(memory.subject, content)])


def _last_if_worse(trials: list[LiveTrial]) -> LiveTrial | None:
    return trials[-1] if trials and trials[-1].verdict == TrialVerdict.WORSE else None


def _ended(family: Family) -> QuerySet[LiveTrial]:
    trials = family.live_trials.filter(proposal__isnull=False, ended_seq__isnull=False)
    if not family.trials_seq:
        return trials.none()
    return trials.select_related("revision", "proposal__family").defer(*LiveTrial.bulky).order_by("ended_seq")


def _related(proposal: Proposal, trials: QuerySet[LiveTrial]) -> list[LiveTrial]:
    if not trials:
        return []
    fingerprints = {_of_revision(proposal, revision) for revision in proposal.revisions.all()}
    return [each for each in trials if each.proposal_id == proposal.pk or _fingerprint(each) in fingerprints]


def _fingerprint(trial: LiveTrial) -> str | None:
    return _of_revision(trial.proposal, trial.revision) if trial.proposal and trial.revision else None


def _of_revision(proposal: Proposal, revision: Revision) -> str:
    if proposal.op == Op.RETIRE:
        return revision_fingerprint(proposal, revision)
    return _words(proposal.subject, revision)


def _words(subject: str | None, worded: Content | Revision) -> str:
    """Case, spacing and the punctuation around a word do not make a text another one."""
    texts = (squash(getattr(worded, name)) or "" for name in PROSE)
    return digest([subject, [[word.strip(_PUNCTUATION) for word in text.split()] for text in texts]])
