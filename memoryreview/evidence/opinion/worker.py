"""Puts the questions to the model, outside any lock, and stores what it said."""

import logging
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from memoryreview.core import spending
from memoryreview.core.access import Actor
from memoryreview.core.audit.log import write
from memoryreview.core.proposals.queries import get_proposal
from memoryreview.core.proposals.revisions import RevisionDraft
from memoryreview.evidence.checks.load_context import load_context
from memoryreview.evidence.freshness import Inputs, last_seq
from memoryreview.evidence.opinion.questions import Answer, Concern, Question, ask, questions
from memoryreview.evidence.opinion.scheduling import CHORE, LEASE, due, why_not
from memoryreview.lib import llm
from memoryreview.models import Chore, Proposal, SecondOpinion
from memoryreview.vocabulary import Progress

logger = logging.getLogger(__name__)

_MAX_ATTEMPTS = 3
_RETRY_AFTER = timedelta(minutes=2)


class _Interrupted(Exception):
    """The family reached its token cap, or something was erased. The opinion starts again later."""


def work() -> Iterator[None]:
    """Give the opinions that are due, yielding after each."""
    while opinion := due().select_related("revision", "family__project").first():
        # Its row, for as long as no other worker has taken it and nobody has asked again.
        row = SecondOpinion.objects.filter(pk=opinion.pk, asked_at=opinion.asked_at, state=Progress.QUEUED)
        attempt = opinion.attempts + 1
        if row.filter(due_at=opinion.due_at).update(attempts=attempt, due_at=timezone.now() + LEASE):
            _attempt(opinion, row.filter(attempts=attempt), attempt)
        yield


def _attempt(opinion: SecondOpinion, row: QuerySet[SecondOpinion], attempt: int) -> None:
    try:
        if attempt > _MAX_ATTEMPTS:
            raise llm.ModelError("The worker stopped before the model had answered.", permanent=True)
        _give(opinion, row)
    except _Interrupted:
        row.update(attempts=attempt - 1, due_at=timezone.now())
    except llm.ModelError as error:
        state = Progress.ERROR if error.permanent or attempt >= _MAX_ATTEMPTS else Progress.QUEUED
        row.update(state=state, error=str(error), due_at=timezone.now() + _RETRY_AFTER * attempt)
    except Exception as error:
        # One proposal must not hold up the rest. The error's message could quote it, so is not logged.
        logger.error("A second opinion failed with %s.", type(error).__name__)
        row.update(state=Progress.ERROR, error=f"It failed with {type(error).__name__}.")


def _give(opinion: SecondOpinion, row: QuerySet[SecondOpinion]) -> None:
    actor = Actor.system(opinion.family.project, "second opinion")
    seq = last_seq(opinion.family.project_id)
    proposal = get_proposal(opinion.revision.proposal_id, actor=actor)
    if proposal.current_id != opinion.pk or why_not(proposal) or not (model := llm.configured("checker")):
        row.update(state=Progress.STOPPED, error=None)
        return
    draft = RevisionDraft.of(proposal.current)
    asked = questions(load_context(proposal.family, proposal.subject, proposal.op, draft, proposal))
    inputs, answers = Inputs(proposal.family, proposal.subject, draft.content, seq), []
    for question in asked:
        if spending.capped(proposal.family) or inputs.erased():
            raise _Interrupted
        _renew_leases(row)
        answers.append(_ask_and_pay(model, question, proposal))
    with write(actor):
        if inputs.erased():
            raise _Interrupted
        row.update(
            state=Progress.DONE,
            error=None,
            model=model.name,
            questions=len(asked),
            dropped=sum(answer.dropped for answer in answers),
            shortened=any(question.is_shortened for question in asked),
            concerns=[_stored(answer.concern) for answer in answers if answer.concern] or None,
        )


def _renew_leases(row: QuerySet[SecondOpinion]) -> None:
    until = timezone.now() + LEASE
    row.update(due_at=until)
    Chore.objects.filter(name=CHORE).update(due_at=until)


def _ask_and_pay(model: llm.Model, question: Question, proposal: Proposal) -> Answer:
    try:
        answer = ask(model, question)
    except llm.ModelError as error:
        spending.spend(proposal.family, error.tokens)
        raise
    spending.spend(proposal.family, answer.tokens)
    return answer


def _stored(concern: Concern) -> dict[str, Any]:
    ground = concern.ground
    return {
        "kind": concern.kind,
        "quote": ground.text,
        "episode": ground.episode,
        "memory": ground.memory and {"memory": ground.memory[0], "version": ground.memory[1]},
        "proposal": ground.proposal,
    }
