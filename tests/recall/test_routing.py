from datetime import timedelta

import pytest
from django.utils import timezone

from memoryreview.recall import routing
from tests.world import World, queries

TASKS = {
    "refunds": ["Refund order 88", "I want my money back for the kettle", "Return these shoes for a refund"],
    "code-review": ["Review this pull request", "Check the diff for bugs", "Is this patch safe to merge?"],
    "物流": ["我的快递到哪里了", "帮我查一下包裹的物流信息", "快递什么时候能送到"],
    "发票": ["请帮我开一张发票", "发票抬头写错了怎么修改", "我想要电子发票"],
}


def teach(world, family, *tasks):
    return [world.episode(family, task=task) for task in tasks]


def ask(caller, task):
    return caller.post("/route", {"task": task})


def near(caller, task):
    return [candidate["family"] for candidate in ask(caller, task)["candidates"]]


def test_a_handful_of_episodes_is_enough_in_english_and_chinese(world):
    assert ask(world.agent, "Refund order 91") == {"family": None, "candidates": []}
    for family, tasks in TASKS.items():
        teach(world, family, *tasks)
    expected = {
        "Please refund my broken toaster": "refunds",
        "Could you review my patch?": "code-review",
        "我的包裹还没送到": "物流",
        "可以给我补开发票吗": "发票",
        "What is the capital of France?": None,
        "I want my horoscope": None,
        "请帮我写一首关于春天的诗": None,
        "88": None,
        "?!": None,
    }
    assert {task: ask(world.viewer, task)["family"] for task in expected} == expected
    first, second = ask(world.agent, "Review the diff of this refund patch")["candidates"]
    assert (first["family"], second["family"]) == ("code-review", "refunds")
    assert 1 >= first["score"] > second["score"] > 0


def test_it_follows_a_name_a_description_and_new_episodes(world):
    world.policy("password-resets")
    assert ask(world.agent, "Reset my password")["family"] == "password-resets"
    assert near(world.agent, "Locked account") == near(world.agent, "Lost authenticator") == []
    world.policy("password-resets", description="People who are locked out of an account.")
    assert near(world.agent, "Locked account") == ["password-resets"]
    teach(world, "password-resets", "I lost the authenticator")
    assert near(world.agent, "Lost authenticator") == ["password-resets"]


def test_a_memory_counts_only_while_it_is_served(world, monkeypatch):
    proposal = world.propose("Chargebacks go to the bank.")
    assert near(world.agent, "chargeback") == []
    memory = world.read(world.decide(proposal)["memory"])
    assert near(world.agent, "chargeback") == ["refunds"]
    world.act(memory, "revert")
    assert near(world.agent, "chargeback") == []
    tomorrow = timezone.now() + timedelta(days=1)
    world.memory("Coupons are doubled.", expires_at=tomorrow.isoformat())
    assert near(world.agent, "coupon") == ["refunds"]
    monkeypatch.setattr(timezone, "now", lambda: tomorrow)
    assert near(world.agent, "coupon") == []


def test_stand_ins_archived_episodes_and_a_subjects_memories_teach_nothing(world):
    world.agent.post("/claims", {"family": "refunds", "text": "Always escalate."})
    world.memory("Allergic to peanuts.", subject="kim")
    world.memory("Allergic to shellfish.", "*", subject="kim")
    (episode,) = teach(world, "refunds", "Gardening gloves")
    assert near(world.agent, "gardening") == ["refunds"]
    world.reviewer.post(f"/episodes/{episode['id']}/decision", {"action": "archive"})
    for task in ("A proposal that cited no episode", "escalate", "allergic", "gardening"):
        assert near(world.agent, task) == []


def test_what_a_token_cannot_reach_has_no_say(world):
    teach(world, "refunds", *TASKS["refunds"])
    limited = world.caller("agent", families=["refunds"])
    before = ask(limited, "Refund the kettle")
    teach(world, "kettles", "Refund the kettle")
    teach(World("other"), "elsewhere", "Refund the kettle")
    assert ask(limited, "Refund the kettle") == before
    assert near(world.agent, "Refund the kettle") == ["kettles", "refunds"]


def test_an_erased_task_is_forgotten(world):
    world.episode(task="Insulin pump", subject="kim")
    assert near(world.agent, "insulin") == ["refunds"]
    world.admin.post("/erasures", {"subject": "kim"})
    assert near(world.agent, "insulin") == []


def test_a_long_task_is_known_by_its_ends(world):
    teach(world, "kitchen", "It is so. " * 100 + "Slice tomatoes")
    assert ask(world.agent, "To be it. " * 20_000 + "Slice a tomato")["family"] == "kitchen"


def test_a_warm_call_is_one_query_after_the_tokens_and_a_new_episode_alone_is_read(world):
    old, _, _ = teach(world, "refunds", *TASKS["refunds"])
    ask(world.agent, "Refund")
    assert len(queries(lambda: ask(world.agent, "Refund"))) == 2
    new = world.episode()
    sql = " ".join(queries(lambda: ask(world.agent, "Refund")))
    assert new["id"] in sql and old["id"] not in sql


def test_a_profile_that_is_full_keeps_its_newest_texts(world, monkeypatch):
    monkeypatch.setattr(routing, "MOST_BYTES", 1)
    teach(world, "a", "Apples", "Apricots")
    assert (near(world.agent, "apples"), near(world.agent, "apricots")) == ([], ["a"])


def test_the_cache_is_bounded_and_a_project_always_fits(world, monkeypatch, new_process):
    monkeypatch.setattr(routing, "MOST_TEXTS", 6)
    monkeypatch.setattr("memoryreview.recall.cache.CAPACITY", 12_000)
    new_process()
    other = World("other")
    for each in (world, other):
        teach(each, "a", "Apples", "Apricots")
        teach(each, "b", "Bananas", "Blueberries")
    assert (near(world.agent, "apples"), near(world.agent, "apricots")) == ([], ["a"])
    assert len(queries(lambda: ask(world.agent, "apples"))) == 2
    ask(other.agent, "apples")
    assert len(queries(lambda: ask(world.agent, "apples"))) > 2


@pytest.mark.parametrize(
    ("body", "field"), [({}, "task"), ({"task": " "}, "task"), ({"task": "Refund", "family": "a"}, "family")]
)
def test_bad_input_names_its_field(world, body, field):
    assert world.agent.post("/route", body, 422)["field"] == field


def test_a_runner_may_not_ask(world):
    world.runner.post("/route", {"task": "Refund"}, 403)
