"""Runs one live trial from end to end, with a real model as the agent. See docs/explanation/trials.md."""

import json
from itertools import chain, islice

from benchmarks.harness import scratch_database
from benchmarks.tool_desk.agent import attempt
from benchmarks.tool_desk.tasks import rounds
from memoryreview.lib import llm

# The experiment and the demo use other seeds. The lesson is for the first kind of request alone.
SEED, KINDS, ROUNDS_BEFORE_DRAFTING, MOST_UNITS = 4, ("track", "stock"), 3, 200


def run(model: llm.Model) -> None:
    from benchmarks.tool_desk.projects import FAMILY, DeskProject
    from memoryreview.evidence.trials.figures import serialize_trial
    from memoryreview.recall.layers import recall
    from memoryreview.review.start_trial import try_proposal
    from memoryreview.review.trials import open_trial
    from memoryreview.schemas.recall import RecallIn
    from memoryreview.schemas.trials import ProposalTrialIn

    project = DeskProject("trial", strategy="failures")
    tasks = (task for task in chain.from_iterable(rounds(SEED)) if task.kind in KINDS)
    project.record(attempt(model, task) for task in islice(tasks, ROUNDS_BEFORE_DRAFTING * len(KINDS)))
    list(project.consolidation_steps(FAMILY))
    lesson = project.family.proposals.earliest("seq")
    print(lesson.current.text, flush=True)
    trial = try_proposal(lesson.pk, ProposalTrialIn(revision=1), actor=project.admin)
    for number, task in enumerate(islice(tasks, MOST_UNITS)):
        recalled = recall(RecallIn(family=FAMILY, session=str(number), query=task.text), actor=project.agent)
        done = attempt(model, task, recalled["prompt"], errors_allowed=0)
        outcome = "success" if done.right else "failure"
        project.record_episode(
            family=FAMILY, messages=done.messages, outcome=outcome, receipt=recalled["receipt"]
        )
        if not (trial := open_trial(trial.pk, actor=project.admin)).running:
            break
    print(json.dumps(serialize_trial(trial), indent=1, default=str))


if __name__ == "__main__":
    with scratch_database():
        solver = llm.configured("solver")
        assert solver is not None
        run(solver)
