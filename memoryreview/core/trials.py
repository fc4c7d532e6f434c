"""Finds live trials, and ends them."""

from collections.abc import Iterable

from django.db.models import QuerySet

from memoryreview.core.access import PEOPLE, Actor
from memoryreview.core.audit.log import Log
from memoryreview.lib.errors import NotFound
from memoryreview.lib.text.cleaning import clean
from memoryreview.models import Family, LiveTrial, Proposal
from memoryreview.vocabulary import TrialEnd, TrialState, TrialVerdict


def visible_trials(*, actor: Actor) -> QuerySet[LiveTrial]:
    actor.require(PEOPLE)
    trials = LiveTrial.objects.select_related("family", "proposal", "revision", "withheld")
    return actor.scope(trials.defer(*LiveTrial.bulky))


def get_trial(trial_id: str, *, actor: Actor) -> LiveTrial:
    if trial := visible_trials(actor=actor).filter(pk=clean(trial_id)).first():
        return trial
    raise NotFound("There is no such trial.")


def running_trials(family: Family) -> QuerySet[LiveTrial]:
    return family.live_trials.filter(state=TrialState.RUNNING).defer(*LiveTrial.bulky).order_by("seq")


def end(log: Log, trial: LiveTrial, cause: TrialEnd, verdict: TrialVerdict | None = None) -> None:
    """End the trial. It holds from the next recall, in every process."""
    entry = log.event("trial.ended", trial.pk, trial.family, cause=cause, verdict=verdict)
    trial.state = TrialState.STOPPED if verdict in (None, TrialVerdict.WORSE) else TrialState.DONE
    trial.verdict, trial.cause, trial.ended_seq, trial.ended_at = verdict, cause, entry.seq, entry.at
    trial.log_wealth = {}
    trial.save(update_fields=["state", "verdict", "cause", "ended_seq", "ended_at", "log_wealth"])
    Family.objects.filter(pk=trial.family_id).update(trials_seq=entry.seq)


def end_on_proposal(log: Log, proposal: Proposal, cause: TrialEnd) -> None:
    for trial in running_trials(proposal.family).filter(proposal=proposal):
        end(log, trial, cause)


def end_on_memories(log: Log, family: Family, memory_ids: Iterable[str]) -> None:
    """End the trials that replace or withhold any of these memories, as their control has changed."""
    changed = set(memory_ids)
    for trial in running_trials(family):
        if changed.intersection(trial.replaces.values()):
            end(log, trial, TrialEnd.DECISION)
