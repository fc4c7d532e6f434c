"""Which cases a replay uses, and why a family or a proposal cannot be replayed."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from django.db.models import QuerySet

from memoryreview.core.audit.log import Log
from memoryreview.evidence.replay import failing_steps
from memoryreview.evidence.replay.attempts import related_replays
from memoryreview.evidence.replay.step_cases import StepCases
from memoryreview.lib import llm
from memoryreview.lib.text.cleaning import digest
from memoryreview.models import Case, Family, Proposal, Source, Trial
from memoryreview.schemas.replays import Method
from memoryreview.vocabulary import EVERY_FAMILY


@dataclass(frozen=True)
class CaseSelection:
    """Held-out cases in their planned order."""

    in_scope: list[Case]
    guards: list[Case]
    used_before: set[str]


def choose(proposal: Proposal, tags: Sequence[str], steps: Sequence[Case] = ()) -> CaseSelection:
    """Split step cases and held-out cases into those in scope and the guards. New ones come first."""
    trials = Trial.objects.filter(replay__in=related_replays(proposal), runs__isnull=False)
    used = set(trials.values_list("case", flat=True))
    cited = Source.objects.filter(revision__proposal=proposal)
    order = sorted(
        [*steps, *held_out(proposal.family, cited, proposal.subject)], key=lambda case: case.pk in used
    )
    in_scope = [case for case in order if not case.guard and (not tags or set(tags) & set(case.tags))]
    chosen = {case.pk for case in in_scope}
    guards = sorted((case for case in order if case.pk not in chosen), key=lambda case: not case.guard)
    return CaseSelection(in_scope, guards, used)


def uses_steps(proposal: Proposal, tags: Sequence[str]) -> bool:
    """Step cases have no tags, so a replay that is limited to some tags has none."""
    return proposal.family.policy.step_cases and not tags


def pick_steps(
    log: Log, proposal: Proposal, tags: Sequence[str], taken: Iterable[str | None] = ()
) -> list[Case]:
    """Return the proposal's step cases and their guards, storing those that are new."""
    if not uses_steps(proposal, tags):
        return []
    picker = StepCases(log, proposal, taken, has_judge=_model("judge") is not None)
    return picker.failures() + (picker.guards() if failing_steps.patterns_of(proposal) else [])


def count_steps(proposal: Proposal, tags: Sequence[str], limit: int) -> int:
    """Return about how many step cases the proposal would get, up to the limit."""
    tasks: set[str] = set()
    if uses_steps(proposal, tags):
        for each in failing_steps.held_out_failures(proposal, has_judge=_model("judge") is not None):
            tasks.add(each.task_key)
            if len(tasks) >= limit:
                break
    return len(tasks)


def held_out(family: Family, cited: QuerySet[Source], subject: str | None = None) -> list[Case]:
    """Return one case per task, leaving out the tasks of cited episodes, in a seeded order."""
    # The oldest case for a task is used, so that adding a duplicate cannot replace a known result.
    cases = _uncited(family, cited, subject).defer("task", "expected", *Case.bulky).order_by("-seq")
    distinct = {case.task_digest: case for case in cases}.values()
    # Seeding by family gives its replays the same cases, so they can share their baselines' runs.
    return sorted(distinct, key=lambda case: digest([family.name, case.task_digest]))


def _uncited(family: Family, cited: QuerySet[Source], subject: str | None) -> QuerySet[Case]:
    tasks = cited.filter(episode__task_digest__isnull=False).values("episode__task_digest")
    cases = family.cases.filter(removed=False, erased_seq=None, step=None).exclude(task_digest__in=tasks)
    return cases if subject is None else cases.filter(subject=subject)


def _has_cases(proposal: Proposal, tags: Sequence[str]) -> bool:
    """Return whether any case is in scope. This runs under the lock, so it stops at the first match."""
    cases = _uncited(proposal.family, Source.objects.filter(revision__proposal=proposal), proposal.subject)
    seen = set()
    for task, guard, own in cases.order_by("seq").values_list("task_digest", "guard", "tags").iterator(100):
        if task not in seen and not guard and (not tags or set(tags) & set(own or ())):
            return True
        seen.add(task)
    return False


def method_for(family: Family) -> Method:
    """Return how the family's runs would be answered and graded now."""
    policy = family.policy
    uses_model = policy.runner == "model"
    solver, judge = _model("solver") if uses_model else None, _model("judge")
    return Method(
        runner=policy.runner or "",
        runner_version=None if uses_model else policy.runner_version,
        model=solver and solver.name,
        effort=solver and solver.effort,
        instructions=policy.instructions if uses_model else None,
        grader=policy.grader,
        tolerance=policy.tolerance,
        judge=judge and judge.name,
        rubric=policy.rubric,
    )


def model_name(role: llm.Role) -> str | None:
    return model.name if (model := _model(role)) else None


def _model(role: llm.Role) -> llm.Model | None:
    try:
        return llm.configured(role)
    except llm.ModelError:
        return None


def family_problem(family: Family) -> str | None:
    """Return why nothing in this family can be replayed and how to fix it, or None."""
    return setup_problem(family) or (model_problem(family) if family.policy.runner == "model" else None)


def setup_problem(family: Family) -> str | None:
    """Like `family_problem`, but ignore the model settings, which can differ between processes."""
    if family.name == EVERY_FAMILY:
        return "Memory for every family has no single kind of task to be replayed on."
    if family.policy.runner is None:
        return "This family has no runner. An admin can choose a model or your own agent on its page."
    if not family.policy.step_cases and not family.cases.filter(removed=False, step=None).exists():
        return "This family has no cases. Add some, or accept the ones suggested from its episodes."
    return None


def model_problem(family: Family) -> str | None:
    """Return why the server's model cannot be this family's runner, or None."""
    if family.policy.grader == "runner":
        return "A model cannot score its own runs. Choose another grader in the family's policy."
    try:
        if llm.configured("solver") is None:
            return (
                "No model is set up. Set MEMORYREVIEW_MODEL, "
                "and MEMORYREVIEW_MODEL_KEY or MEMORYREVIEW_MODEL_URL."
            )
    except llm.ModelError as error:
        return str(error)
    return None


def problem(proposal: Proposal, tags: Sequence[str] = ()) -> str | None:
    """Return why this proposal cannot be replayed, or None."""
    if reason := family_problem(proposal.family):
        return reason
    if proposal.stale:
        return "This proposal is stale. Move it onto the current version first."
    if _has_cases(proposal, tags) or count_steps(proposal, tags, 1):
        return None
    if uses_steps(proposal, tags):
        return None if failing_steps.awaits_scan(proposal) else _why_no_steps(proposal)
    if tags:
        return f"No held-out case has the tag {' or '.join(tags)}."
    if proposal.subject is not None:
        return "No held-out case is about this proposal's subject, so none would be served it."
    return "Every case is a guard, or on a task that this proposal was drawn from. Add other cases."


def _why_no_steps(proposal: Proposal) -> str:
    if not failing_steps.patterns_of(proposal):
        return "It cites no tool error or diagnosed mistake, so it has no step to replay. Add cases for it."
    if next(failing_steps.held_out_failures(proposal, has_judge=True), None):
        return (
            "The agent never got this step right on another task, so only a judge can score it. Set a model."
        )
    return "Only the tasks that it was drawn from went wrong at this step. Replay it when others have."
