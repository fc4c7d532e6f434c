"""Finds earlier trials of the same words: they raise the bar, and the harm that they showed still counts."""

from collections.abc import Iterable

from django.db.models import QuerySet

from memoryreview.evidence.replay.attempts import related_replays, revision_fingerprint
from memoryreview.evidence.trials.figures import Figures
from memoryreview.models import Family, LiveTrial, Proposal, Verdict, Version
from memoryreview.vocabulary import PASSING, TrialVerdict

_CLEAR_VERDICTS = (TrialVerdict.BETTER, TrialVerdict.WORSE, TrialVerdict.NO_DIFFERENCE)


def latest_trial(proposal: Proposal) -> LiveTrial | None:
    """Return the newest trial of the proposal's current revision."""
    if not proposal.family.trials_seq:
        return None
    own = proposal.live_trials.filter(revision=proposal.current_id)
    return own.select_related("family", "revision").defer(*LiveTrial.bulky).order_by("-seq").first()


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
    if harm is None or (harmful := _fingerprint(harm)) == revision_fingerprint(proposal, proposal.current):
        return harm
    replays = related_replays(proposal).filter(revision=proposal.current_id).exclude(mark=harmful)
    return None if Verdict.objects.filter(replay__in=replays, result__in=PASSING).exists() else harm


def harm_from_text(family: Family, fingerprint: str) -> LiveTrial | None:
    ended = _ended(family).filter(verdict__in=_CLEAR_VERDICTS)
    return _last_if_worse([trial for trial in ended if _fingerprint(trial) == fingerprint])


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
    fingerprints = {revision_fingerprint(proposal, revision) for revision in proposal.revisions.all()}
    return [each for each in trials if each.proposal_id == proposal.pk or _fingerprint(each) in fingerprints]


def _fingerprint(trial: LiveTrial) -> str | None:
    return revision_fingerprint(trial.proposal, trial.revision) if trial.proposal and trial.revision else None
