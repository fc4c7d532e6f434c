"""Queues, resumes and stops a proposal's replay."""

from collections.abc import Sequence

from memoryreview.core.audit.log import Log
from memoryreview.evidence.replay.arms import arm_entries, create_trials
from memoryreview.evidence.replay.attempts import out_of_date, revision_fingerprint
from memoryreview.evidence.replay.batches import BATCH_SIZE, retry_errors, wake_worker
from memoryreview.evidence.replay.case_selection import count_steps, method_for, problem
from memoryreview.evidence.replay.scores import run_ids
from memoryreview.lib.errors import Conflict
from memoryreview.models import Proposal, Replay, Run
from memoryreview.models.fields import new_id
from memoryreview.recall import vectors
from memoryreview.vocabulary import UNFINISHED, Progress, Result


def restart(log: Log, proposal: Proposal) -> None:
    """Void the old revision's replay, and queue one for the new revision if it can be replayed."""
    tags = (proposal.replay.tags or []) if proposal.replay else []
    void(proposal)
    if proposal.family.policy.runner and problem(proposal, tags) is None:
        _queue(log, proposal, tags, asked=log.actor.user_id is not None)


def void(proposal: Proposal) -> None:
    """Stop the proposal's replay and detach it, so that its verdict no longer counts."""
    if proposal.replay:
        stop(proposal)
        proposal.replay = None
        proposal.save(update_fields=["replay"])


def stop(proposal: Proposal) -> None:
    proposal.replays.filter(state__in=UNFINISHED).update(state=Progress.STOPPED)


def has_new_steps(proposal: Proposal, fewest: int) -> bool:
    """Return whether it has no clear verdict, and at least this many failing steps that it has not used."""
    replay, most = proposal.replay, proposal.family.policy.max_cases
    if replay and (replay.state, replay.verdict) != (Progress.DONE, Result.INCONCLUSIVE):
        return False
    tags = (replay.tags or []) if replay else []
    used = replay.trials.filter(guard=False, case__step__isnull=False).count() if replay else 0
    wanted = min(used + fewest, most)
    return used < wanted <= count_steps(proposal, tags, wanted) and problem(proposal, tags) is None


def start_or_resume(log: Log, proposal: Proposal, tags: Sequence[str] | None, *, asked: bool = True) -> bool:
    """Start a replay, resume it, or add cases to it. Return False if there is nothing more to run."""
    replay = proposal.replay
    tags = sorted(set(tags)) if tags is not None else (replay.tags or []) if replay else []
    if reason := problem(proposal, tags):
        raise Conflict(reason)
    if replay is None or (replay.tags or []) != tags or _needs_new_plan(replay):
        void(proposal)
        _queue(log, proposal, tags, asked=asked)
        return True
    if replay.state == Progress.DONE and not _add_cases(log, replay):
        return False
    if not replay.unfinished:
        log.event("replay.queued", proposal.pk, proposal.family, replay=replay.pk)
        replay.state, replay.error = Progress.QUEUED, None
        retry_errors(replay)
        wake_worker(replay.family_id)
    replay.asked |= asked
    replay.save()
    return True


def _needs_new_plan(replay: Replay) -> bool:
    if replay.frozen is None:
        return False
    family = replay.its_proposal.family
    return (
        replay.spoiled
        or _cases_changed(replay)
        or out_of_date(replay)
        or replay.plan.embedder != vectors.identity()
        or replay.plan.method != method_for(family)
        or replay.plan.repeats != family.policy.repeats
    )


def _cases_changed(replay: Replay) -> bool:
    """Return whether a case was edited, or one with no result was removed. Results are never dropped."""
    removed = replay.trials.filter(case__removed=True).select_related("case")
    edited = replay.family.cases.filter(removed=False, original__in=[each.case.public_id for each in removed])
    unanswered = Run.objects.filter(pk__in=[pk for each in removed for pk in run_ids(each)], score=None)
    return edited.exists() or unanswered.exists()


def _add_cases(log: Log, replay: Replay) -> bool:
    """Return whether any case is waiting. Guards alone cannot settle whether a proposal helps."""
    waiting = replay.trials.filter(runs=None, guard=False)
    if not waiting.exists():
        if vectors.has_missing_vectors(replay):
            raise Conflict(
                "The worker has yet to embed this family's newest cases or memories. Try again soon."
            )
        create_trials(log, replay, arm_entries(replay.its_proposal))
    replay.at_least = replay.summary["cases"] + BATCH_SIZE
    return waiting.exists()


def _queue(log: Log, proposal: Proposal, tags: Sequence[str], *, asked: bool) -> None:
    proposal.replay = Replay(
        id=new_id("rpl"),
        family=proposal.family,
        proposal=proposal,
        revision=proposal.current,
        mark=revision_fingerprint(proposal, proposal.current),
        tags=list(tags),
        asked=asked,
    )
    log.event("replay.queued", proposal.pk, proposal.family, replay=proposal.replay.pk).save(proposal.replay)
    proposal.save(update_fields=["replay"])
