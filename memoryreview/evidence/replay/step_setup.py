"""What an admin wants to know before turning on step replay: whether the model is up to it, and the cost."""

from dataclasses import dataclass
from statistics import fmean

from memoryreview.evidence.replay import cut_steps
from memoryreview.evidence.replay.batches import BATCH_SIZE
from memoryreview.evidence.replay.case_selection import model_problem
from memoryreview.evidence.replay.step_cases import StepCaseBuilder
from memoryreview.lib import llm
from memoryreview.lib.errors import Conflict
from memoryreview.lib.text.budget import clip, estimate_tokens
from memoryreview.lib.text.conversation import as_text
from memoryreview.models import Family, Occurrence
from memoryreview.vocabulary import Arm

_STEPS_SAMPLED, _TOKENS_BESIDE_THE_CASE = 10, 300
_TOOL = {
    "name": "look_up_order",
    "description": "Show an order.",
    "parameters": {"type": "object", "properties": {"order": {"type": "integer"}}, "required": ["order"]},
}


@dataclass(frozen=True)
class Cost:
    """In tokens. A clear result takes one batch of cases, and an unclear one takes all that are allowed."""

    call: int
    clear_replay: int
    longest_replay: int


def likely_cost(family: Family) -> Cost | None:
    """Estimate it from the newest failing steps. Return None if none of them can be replayed."""
    steps = Occurrence.objects.filter(pattern__family=family, step__isnull=False).select_related("episode")
    builder, policy = StepCaseBuilder(family), family.policy
    cases = [
        builder.build(each.episode, cut_steps.failed_step(each.episode, each))
        for each in steps.order_by("-seq")[:_STEPS_SAMPLED]
    ]
    if not (sizes := [estimate_tokens(as_text([case.messages, case.tools])) for case in cases if case]):
        return None
    call = fmean(sizes) + _TOKENS_BESIDE_THE_CASE

    def replay(count: int) -> int:
        return round(call * (len(Arm) * count + 2 * policy.max_guards) * policy.repeats)

    return Cost(round(call), replay(min(BATCH_SIZE, policy.max_cases)), replay(policy.max_cases))


def require_tool_calls(family: Family) -> None:
    """Make one small request to the solver. Raise Conflict unless it answers with a tool call."""
    if problem := model_problem(family):
        raise Conflict(problem)
    model = llm.configured("solver")
    assert model is not None
    try:
        reply = model.answer(
            "Do the request by calling a tool.",
            [{"role": "user", "content": "Look up order 482."}],
            tools=[{"type": "function", "function": _TOOL}],
        )
    except llm.ModelError as error:
        raise Conflict(f"The test of {model.name} failed. {error}") from None
    if not reply.tool_calls:
        raise Conflict(
            f"{model.name} was offered a tool and answered in words: “{clip(reply.text, 40)}” "
            "Step replay needs a model and a server that make tool calls."
        )
