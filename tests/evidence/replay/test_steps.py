"""Step replay: cases cut from recorded failures, answered by a runner or by the server's model."""

import json
import re

import pytest
from django.template.loader import render_to_string

from memoryreview import tasks
from memoryreview.evidence.replay import moves, statistic
from memoryreview.learning.batches import readable_episodes
from memoryreview.learning.strategies import STRATEGIES
from memoryreview.models import Case, Episode, Family, Proposal
from memoryreview.recall.prompt import frame
from memoryreview.schemas.replays import AcceptedCall, Move, RecordedStep
from memoryreview.web.presenters.moves import show_move
from tests.erasure.test_erasing import MARKER, erase, tables_holding
from tests.evidence.replay.agents import replay_of, run_more
from tests.learning.tool_runs import call, patterns, say
from tests.ops.fixtures import cli  # noqa: F401
from tests.paths import DATA
from tests.standin import StandIn, Stopped, ToolCall
from tests.world import visible_text, work

POLICY = "You refund orders."
PARAMETERS = {"type": "object", "properties": {"order": {"type": "integer"}, "amount": {"type": "number"}}}
TOOLS = [
    {"type": "function", "function": {"name": "refund", "description": "Refund.", "parameters": PARAMETERS}}
]
FAMILY = "/p/default/families/refunds"


def refund(world, order, *, fails=True, recovers=True, note="", **fields):
    """The agent gives $12.50 in dollars and then in cents, or $12 in cents at once."""
    price = 12.5 if fails else 12
    messages = say("system", f"{POLICY}\n\n{frame(['An old memory.'])}")
    messages += say("user", f"Refund ${price} of order {order}.{note}")
    if fails:
        messages += call("refund", {"order": order, "amount": price}, "Error: the amount must be in cents")
    if recovers:
        messages += call("refund", {"order": order, "amount": round(price * 100)}, "Done.")
    return world.episode(**{"task": None, "messages": messages, "tools": TOOLS} | fields)["id"]


def refunds(world, orders, **fields):
    ids = [refund(world, order, **fields) for order in orders]
    tasks.find_patterns()
    return ids


def move_for(task, prompt):
    """An agent that follows a lesson, learns nothing from examples, and is right about whole dollars."""
    price, order = re.search(r"\$([\d.]+) of order (\d+)", task).groups()
    knows = "by 100" in prompt or "." not in price
    return ToolCall(
        "refund", {"order": int(order), "amount": round(float(price) * 100) if knows else float(price)}
    )


def play(world, agent=move_for):
    played = []
    while runs := world.claim():
        for run in runs:
            move = agent(run["task"], run["prompt"])
            body = {"tool_calls": [vars(move)]} if isinstance(move, ToolCall) else {"output": move}
            world.runner.post(f"/replay/runs/{run['id']}", body)
        played += runs
    return played


def draft(world):
    world.reviewer.post("/consolidations", {"family": "refunds", "strategy": "failures"})
    work()
    return world.reviewer.get("/proposals")["items"][0]


def page(world, proposal):
    return world.browser("reviewer").get(f"/p/default/proposals/{proposal['id']}")


def right(replay):
    return {arm: each["total"] for arm, each in replay["arms"].items()}


@pytest.fixture
def desk(world):
    world.policy(runner="external", step_cases=True, holdout=0)
    refunds(world, range(1, 4), fails=False)
    return world


@pytest.fixture
def model(monkeypatch):
    with StandIn(lambda system, messages: move_for(json.dumps(messages), system)) as server:
        for name, value in server.env().items():
            monkeypatch.setenv(name, value)
        yield server


def test_a_lesson_passes_on_other_episodes_steps_and_nobody_writes_a_case(desk):
    refunds(desk, range(10, 21), metadata={"shop": "eu"})
    proposal = draft(desk)
    runs = play(desk)
    replay = replay_of(desk, proposal)
    assert (replay["verdict"], replay["guards"], replay["broken"]) == ("pass", 3, 0)
    assert right(replay) == {"none": 0, "episodic": 0, "current": 0, "candidate": 8}
    cited = set(
        Episode.objects.filter(citations__revision__proposal=proposal["id"]).values_list("task", flat=True)
    )
    assert len(cited) == 3 and cited.isdisjoint(run["task"] for run in runs)
    run = runs[0]
    assert run["messages"] == say("system", POLICY) + say("user", run["task"])
    assert (run["tools"], run["metadata"]) == (TOOLS, {"shop": "eu"})
    assert desk.fault() is None


def test_the_page_shows_the_moves_with_what_differs_marked(desk):
    refunds(desk, range(10, 21), tools=[])
    proposal = draft(desk)
    play(desk)
    shown = page(desk, proposal)
    assert set(re.findall("<mark>(.*?)</mark>", shown.text.partition('id="cases"')[2])) == {
        "12.5",
        "1250",
        "marked",
    }
    for words in ("Approve it.", "evidence about one step", "inferred from the calls", "must be in cents"):
        assert words in visible_text(shown)
    case = Case.objects.filter(guard=False).first()
    assert "cannot be edited" in visible_text(desk.browser("reviewer").get(f"/p/default/cases/{case.pk}"))
    desk.reviewer.patch(f"/cases/{case.pk}", {"task": "Another"}, 409)


def test_a_lesson_that_avoids_the_tool_cannot_pass(desk):
    cited = refunds(desk, range(10, 21))[:3]
    refunds(desk, range(30, 36), fails=False)
    proposal = desk.propose("Never call `refund`.", sources=cited)

    def agent(task, prompt):
        if "Never call" not in prompt:
            return move_for(task, "")
        return move_for(task, "by 100") if "12.5" in task else "I cannot help."

    play(desk, agent)
    assert replay_of(desk, proposal)["verdict"] == "fail"
    assert "It broke guard cases" in visible_text(page(desk, proposal))


def test_a_lesson_waits_for_failures_and_the_policy_then_approves_it(desk):
    desk.policy(approve_passed=True)
    for order, note in enumerate(
        [" The lamp arrived broken.", " My parcel never came.", " Wrong size, sadly."], 10
    ):
        refund(desk, order, note=note)
    proposal = draft(desk)
    assert "Replay it when others have" in visible_text(page(desk, proposal))
    refunds(desk, range(20, 25))
    assert desk.claim() == []
    refunds(desk, [25])
    play(desk)
    assert desk.reread(proposal)["state"] == "approved"
    assert "by 100" in desk.served()[0]


def test_an_inconclusive_replay_says_what_it_needs_and_goes_on_by_itself(desk):
    refunds(desk, range(10, 15))
    proposal = draft(desk)
    play(desk)
    assert "about 4 more cases: wait for more episodes" in visible_text(page(desk, proposal))
    first = replay_of(desk, proposal)
    refunds(desk, range(20, 26))
    play(desk)
    second = replay_of(desk, proposal)
    assert (first["verdict"], second["verdict"]) == ("inconclusive", "pass")
    assert (second["id"], second["cases"]) == (first["id"], 8)


def test_a_stopped_replay_is_not_restarted_by_new_failures(desk):
    refunds(desk, range(10, 15))
    proposal = draft(desk)
    desk.browser("reviewer").post(f"/p/default/proposals/{proposal['id']}/replay", {"action": "stop"})
    refunds(desk, range(20, 28))
    assert desk.claim() == []


@pytest.mark.parametrize(
    ("agent", "advice"),
    [
        (lambda task, prompt: move_for(task, ""), "More cases like these would not settle it"),
        (
            lambda task, prompt: move_for(task, "by 100" if prompt else ""),
            r"Approve it as unproven, or keep only the episodes: about \d+ more cases would",
        ),
        (
            lambda task, prompt: move_for(task, "by 100" if "past_episode" in prompt else ""),
            "Keep only the episodes, or edit",
        ),
        (lambda task, prompt: move_for(task, "" if prompt else "by 100"), "Reject it, or edit it"),
    ],
)
def test_every_verdict_ends_in_what_to_do(desk, agent, advice):
    refunds(desk, range(10, 21))
    proposal = draft(desk)
    play(desk, agent)
    assert re.search(advice, visible_text(page(desk, proposal)))


def test_the_count_of_cases_that_would_settle_it_is_one_that_does():
    def against(differences):
        return {"none": statistic.Baseline(differences, 0, 0)}

    assert statistic.cases_to_settle(against([1])) == statistic.FEWEST_CASES - 1
    more = statistic.cases_to_settle(against([1, 0, 0, -1, 1]))
    assert statistic.verdict(against(([1, 0, 0, -1, 1] * 200)[: 5 + more])) == "pass"
    assert statistic.cases_to_settle(against([1, -1])) is None


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_the_model_gets_the_agents_instructions_and_tools(desk, model, monkeypatch, provider):
    for name, value in model.env(provider).items():
        monkeypatch.setenv(name, value)
    desk.policy(runner="model", instructions="Not these.")
    refunds(desk, range(10, 21))
    proposal = draft(desk)
    assert replay_of(desk, proposal)["verdict"] == "pass"
    assert "got 3 of 3 cited steps right" in desk.reread(proposal)["rationale"]
    for request in model.requests:
        system = request["system"] if provider == "anthropic" else request["messages"][0]["content"]
        assert system.startswith(POLICY) and "An old memory" not in system and "Not these" not in system
        (tool,) = request["tools"]
        assert (
            tool["input_schema"] if provider == "anthropic" else tool["function"]["parameters"]
        ) == PARAMETERS


def test_drafting_revises_a_wording_on_steps_that_the_replay_leaves_out(desk, model):
    better, tried = "Give `amount` in whole cents.", set()

    def answer(system, messages):
        if "Rewrite" in system:
            return json.dumps({"text": better})
        tried.add(messages[-1]["content"])
        return move_for(json.dumps(messages), "by 100" if better in system else "")

    model.answer = answer
    refunds(desk, range(10, 21))
    proposal = desk.reread(draft(desk))
    assert proposal["text"] == better
    assert "This wording got 3 of 3 cited steps right, and the first got 0" in proposal["rationale"]
    assert len(tried) == 3 and tried.isdisjoint(run["task"] for run in play(desk))


def test_a_revision_that_names_one_tasks_id_is_not_filed(desk, model):
    def answer(system, messages):
        if "Rewrite" in system:
            order = re.search(r"order (\d+)", json.dumps(messages))[1]
            return json.dumps({"text": f"Refund 1250 for order {order}."})
        return move_for(json.dumps(messages), "by 100" if "1250 for order" in system else "")

    model.answer = answer
    refunds(desk, range(310, 321))
    assert "multiply `amount` by 100" in desk.reread(draft(desk))["text"]


def test_a_step_case_does_not_hide_its_episode_from_drafting(desk):
    ids = refunds(desk, range(10, 21))
    draft(desk)
    readable = readable_episodes(Family.objects.get(name="refunds"), STRATEGIES["failures"])
    assert Case.objects.exists() and readable.filter(pk__in=ids).count() == len(ids)


@pytest.mark.parametrize(("text", "state"), [("Let me see, " * 9, "done"), ("", "error")])
def test_an_agent_that_writes_until_it_is_cut_off_fails_that_step(desk, model, text, state):
    def answer(system, messages):
        is_plain = "agent_memory" not in system and "12.5" in json.dumps(messages)
        return Stopped(text, "cut_off") if is_plain else move_for(json.dumps(messages), system)

    model.answer = answer
    desk.policy(runner="model")
    refunds(desk, range(10, 21))
    replay = replay_of(desk, draft(desk))
    assert replay["state"] == state
    assert state == "error" or (right(replay)["none"], right(replay)["candidate"]) == (0, 8)


def test_the_page_says_which_cases_are_other_errors_and_that_the_tool_is_unguarded(world):
    world.policy(runner="external", step_cases=True, holdout=0)
    for order in (90, 91):
        messages = say("user", f"Refund $3.5 of order {order}.")
        messages += call("refund", {"order": order, "amount": 3.5}, "Error: the bank is closed today")
        world.episode(task=None, messages=messages + call("refund", {"order": order, "amount": 350}, "Done."))
    refunds(world, range(10, 16))
    proposal = draft(world)
    play(world)
    text = visible_text(page(world, proposal))
    assert "2 cases are about another error of the same tool. No guard calls refund." in text


def test_a_runner_may_send_calls_in_openais_form(desk):
    refunds(desk, range(10, 21))
    proposal = draft(desk)
    while runs := desk.claim():
        for run in runs:
            path, move = f"/replay/runs/{run['id']}", move_for(run["task"], run["prompt"])
            refused = desk.runner.post(path, {"tool_calls": [{"name": "refund", "arguments": [1]}]}, 422)
            assert "an object, or its JSON as text" in refused["detail"]
            function = {"name": move.name, "arguments": json.dumps(move.arguments)}
            desk.runner.post(path, {"tool_calls": [{"id": "1", "type": "function", "function": function}]})
    assert right(replay_of(desk, proposal))["candidate"] == 8
    assert "No guard calls" not in visible_text(page(desk, proposal))


def test_a_step_that_never_went_right_needs_the_judge(desk, model, monkeypatch):
    cited = refunds(desk, range(10, 13))
    refunds(desk, range(20, 26), recovers=False)
    with monkeypatch.context() as patched:
        for name in model.env():
            patched.delenv(name)
        proposal = desk.propose("Multiply `amount` by 100.", sources=cited)
        assert "only a judge" in run_more(desk, proposal, 409)["detail"]
    model.answer = lambda system, messages: json.dumps({"reason": "It is in cents.", "score": 1})
    run_more(desk, proposal)
    while play(desk):
        work()
    assert right(replay_of(desk, proposal))["candidate"] == len(model.requests) == 6
    asked = model.requests[0]["messages"][-1]["content"]
    assert "must be in cents" in asked and "Multiply" not in asked


FAILED = {"name": "pay", "arguments": {"card": "gift", "amount": 5, "note": "as the user asked me"}}
WORKED = AcceptedCall(name="pay", arguments=FAILED["arguments"] | {"card": "visa"}, matters=["card"])


@pytest.mark.parametrize(
    ("calls", "score"),
    [
        ([{"card": "visa", "note": "in other words"}], 1),
        ([{}], 0),
        ([{"card": "visa"}, {}], 0),
        ([{"card": "visa"}, {"card": "amex"}], None),
        ([{"card": "amex"}], None),
        ([], None),
    ],
)
def test_a_move_is_scored_by_the_arguments_that_matter(calls, score):
    step = RecordedStep(
        position=1, move=Move(tool_calls=[FAILED]), call=FAILED, fault="No.", accepted=[WORKED]
    )
    made = [{"name": "pay", "arguments": FAILED["arguments"] | each} for each in calls]
    assert moves.score_step(step, Move(tool_calls=made)) == score


def test_erasing_an_episode_erases_its_step_case_and_the_answers(desk):
    refunds(desk, range(10, 13))
    proposal = draft(desk)
    refunds(desk, range(20, 26))
    own = refund(desk, 26, note=f" I am {MARKER}.", metadata={"who": MARKER})
    play(desk)
    tasks.find_patterns()
    run_more(desk, proposal)
    play(desk, lambda task, prompt: ToolCall("refund", {"note": task}))
    assert {"memoryreview_case", "memoryreview_run"} <= set(tables_holding(MARKER))
    erase(desk, episode=own)
    work()
    assert tables_holding(MARKER) == []
    assert page(desk, proposal).status_code == 200 and desk.fault() is None


def set_up(world, runner="model"):
    return visible_text(world.browser("admin").post(f"{FAMILY}/step-replay", {"runner": runner}, follow=True))


def test_setting_up_tests_the_model_and_replays_what_waits(world, model):
    refunds(world, range(10, 18))
    proposal = draft(world)
    assert "Test the model and turn on" in visible_text(world.browser("admin").get(FAMILY))
    assert re.search(
        r"A call takes about 3\d0 tokens", visible_text(world.browser("viewer").get(f"{FAMILY}/step-replay"))
    )
    model.answer = lambda system, messages: ToolCall("look_up_order", {"order": 482})
    assert "Step replay is on. 1 waiting lesson is being replayed." in set_up(world)
    assert replay_of(world, proposal)["state"] == "running"


def test_setting_up_changes_nothing_if_the_model_cannot_call_tools(world, model):
    world.episode()
    model.answer = lambda system, messages: "I have no tools."
    assert "answered in words: “I have no tools.”" in set_up(world)
    model.fail_next(401)
    assert "The test of stand-in failed" in set_up(world)
    assert "was not turned on" in set_up(world, "")
    assert not Family.objects.get().policy.step_cases
    assert "Your own agent answers" in set_up(world, "external")


@pytest.mark.skipif(not DATA.exists(), reason="It needs ../shared/data.")
def test_tau_benchs_payment_lesson_is_replayed_just_before_the_wrong_booking(world, cli, request):  # noqa: F811
    cli("import", DATA / "traces/tau-bench", "--family", "airline")
    cli("learn", "airline")
    lesson = Proposal.objects.get(pk=patterns(world, "airline")[0]["proposal"])
    # The other tasks that met this error never got past it, so they need a judge.
    request.getfixturevalue("model")
    world.policy("airline", runner="external", step_cases=True)
    run_more(world, {"id": lesson.pk})
    assert len(world.claim()) > 0
    lesson.refresh_from_db()
    cases = Case.objects.filter(trials__replay=lesson.replay, trials__guard=False)
    payments = [case for case in cases if "does not add up" in case.recorded.fault]
    assert payments
    for case in payments:
        assert case.messages[0]["content"].startswith("# Airline Agent Policy")
        following = case.episode.messages[len(case.messages)]
        assert following["tool_calls"][0]["function"]["name"] == "book_reservation"
        (booking,) = [
            each["function"] for each in case.tools if each["function"]["name"] == "book_reservation"
        ]
        assert "amount" in booking["parameters"]["properties"]["payment_methods"]["items"]["properties"]


@pytest.mark.parametrize(("changed", "labelled"), [({}, True), ({"a": 2}, False)])
def test_a_long_call_that_repeats_the_failed_one_says_so(changed, labelled):
    failed = {"name": "book", "arguments": dict.fromkeys("abcdefghijkl", 1)}
    again = failed | {"arguments": failed["arguments"] | changed}
    shown = show_move(
        Move(tool_calls=[again]), RecordedStep(position=0, move=Move(tool_calls=[failed]), call=failed)
    )
    assert (
        "(the same call)" in render_to_string("replay/move.html", {"move": shown, "limit": 80})
    ) == labelled
