import pytest

from memoryreview.core.episodes.queries import next_attempt
from memoryreview.models import Episode
from tests.world import World

EPISODE = {"family": "refunds", "task": "Refund order 88"}
PACIFIC, BEIJING, UTC = "2026-02-10T19:00:00-08:00", "2026-02-11T11:00:00+08:00", "2026-02-11T03:00:00Z"


def test_an_episode_reads_back_as_it_was_sent(world):
    messages = [
        {
            "role": "user",
            "content": [{"type": "text", "text": "Hi", "cache_control": {"z": 1.0, "a": 10**30}}],
        },
        {"role": "assistant", "content": None, "tool_calls": [], "vendor": 1e-7},
    ]
    sent = EPISODE | {"key": "run-17", "subject": "cust-4", "session": "s-9", "messages": messages}
    sent |= {"outcome": "success", "score": -0.0, "expected": {"a": [1]}, "feedback": "Good.", "receipt": "r"}
    sent |= {"occurred_at": "2026-03-01T09:30:00.123456Z", "metadata": {"b": None, "a": 2}}
    episode = world.agent.post("/episodes", sent, 201)
    assert episode.items() >= sent.items()
    assert world.viewer.get(f"/episodes/{episode['id']}") == episode


def test_the_task_defaults_to_the_first_user_message(world):
    messages = [{"role": role, "content": f"From the {role}"} for role in ("system", "user", "assistant")]
    assert world.episode(task=None, messages=messages)["task"] == "From the user"


@pytest.mark.parametrize("key", [None, "run-1"])
def test_equal_content_is_the_same_episode_however_it_is_spelt(world, key):
    body = EPISODE | {"key": key, "score": 1, "occurred_at": PACIFIC, "metadata": {"a": 1, "b": 2}}
    first, seq = world.agent.post("/episodes", body, 201), world.seq
    respelt = {"score": 1.0, "occurred_at": BEIJING, "metadata": {"b": 2, "a": 1}, "outcome": "unknown"}
    assert world.agent.post("/episodes", body | respelt | {"family": " refunds "}, 200) == first
    assert world.seq == seq


def test_a_known_key_with_other_content_is_a_conflict_in_its_own_project_only(world):
    world.episode(key="run-1")
    assert world.agent.post("/episodes", EPISODE | {"key": "run-1"}, 409)["field"] == "key"
    assert World("other").agent.post("/episodes", EPISODE | {"key": "run-1"}, 201)["key"] == "run-1"


def test_a_batch_answers_in_order_and_knows_its_repeats(world):
    known = world.agent.post("/episodes", EPISODE)["id"]
    new = EPISODE | {"key": "new"}
    answer = world.agent.post("/episodes/batch", {"items": [new, EPISODE, new]}, 200)
    (made,) = world.viewer.ids("/episodes", key="new")
    assert answer == {"items": [{"id": made}, {"id": known}, {"id": made}]}


@pytest.mark.parametrize(
    ("fields", "status", "field"),
    [
        ({"key": "a", "task": "Other"}, 409, "key"),
        ({"score": "x"}, 422, "score"),
        ({"family": "b"}, 403, "family"),
    ],
)
def test_a_batch_is_all_or_none(world, fields, status, field):
    agent, items = world.caller("agent", families=["refunds"]), [EPISODE | {"key": "a"}, EPISODE | fields]
    assert agent.post("/episodes/batch", {"items": items}, status)["field"] == f"items.1.{field}"
    assert world.viewer.ids("/episodes") == world.viewer.get("/families")["items"] == []


def test_feedback_is_appended_and_the_newest_counts(world):
    pk = world.episode(score=1.0, feedback="Fine.")["id"]
    for body in [{"outcome": "unknown", "feedback": "Chargeback."}, {"outcome": "failure"}, {"score": 0}]:
        world.agent.post(f"/episodes/{pk}/feedback", body, 200)
    world.agent.post(f"/episodes/{pk}/feedback", {"score": None}, 422)
    read = world.viewer.get(f"/episodes/{pk}")
    assert (read["outcome"], read["score"], read["feedback"]) == ("failure", 0, "Chargeback.")
    assert world.viewer.ids("/episodes", outcome="failure", q="chargeback") == [pk]
    assert Episode.objects.values_list("outcome", "score", "feedback").get() == ("success", 1, "Fine.")


def test_an_agent_cannot_read_others_feedback_by_repeating_itself(world):
    path = f"/episodes/{world.agent.post('/episodes', EPISODE)['id']}/feedback"
    world.reviewer.post(path, {"feedback": "Unreviewed advice."})
    assert "Unreviewed" not in str(
        [world.agent.post("/episodes", EPISODE), world.agent.post(path, {"score": 1})]
    )


@pytest.mark.parametrize("spelling", [PACIFIC, BEIJING, "2026-02-11T03:00:00", BEIJING.replace("+", " ")])
def test_an_instant_filters_alike_in_any_offset(world, spelling):
    world.episode(occurred_at="2026-02-11T02:59:59Z")
    world.episode(occurred_at="2026-02-11T03:00:01Z")
    world.episode(occurred_at=PACIFIC)
    found = world.viewer.get("/episodes", since=spelling, until=spelling)["items"]
    assert [episode["occurred_at"] for episode in found] == [UTC]


@pytest.mark.parametrize("time", ["0001-01-01T00:00:00Z", "9999-12-31T23:59:59.999999Z"])
def test_the_ends_of_time_are_stored_and_compared(world, time):
    assert world.episode(occurred_at=time)["occurred_at"] == time
    world.memory(expires_at=time)
    assert bool(world.served()) == time.startswith("9")
    assert world.served(by=world.viewer, as_of=time) == []


def test_search_finds_every_word_in_any_script_and_takes_wildcards_literally(world):
    hike = world.episode(messages=[{"role": "user", "content": "周末喜欢去爬山看日出"}])["id"]
    cafe = world.episode(task="ÉCLAIR at 100% off")["id"]
    expected = {"爬山": [hike], "山": [hike], "off eclair": [cafe], "%": [cafe], "e_lair": [], "off 山": []}
    assert {query: world.viewer.ids("/episodes", q=query) for query in expected} == expected


def test_the_next_attempt_is_on_the_same_task_for_the_same_subject(world):
    tries = [("Fix it", None), ("Fix it", "kim"), ("Other", None), ("fix  IT", None)]
    first, _, _, last = (Episode.objects.get(pk=world.episode(task=t, subject=s)["id"]) for t, s in tries)
    assert (next_attempt(first), next_attempt(last)) == (last, None)


def linked(world, receipt):
    served = Episode.objects.get(pk=world.episode(receipt=receipt)["id"]).served
    return served and sorted(served.versions.values_list("text", "number"))


def test_a_receipt_links_an_episode_to_the_versions_that_were_served(world):
    memory = world.memory("One.")
    world.memory("Other.")
    receipt = world.recall()["receipt"]
    world.edit(memory, text="Two.")
    assert linked(world, receipt) == linked(world, receipt) == [("One.", 1), ("Other.", 1)]
    assert linked(world, world.recall()["receipt"]) == [("Other.", 1), ("Two.", 2)]


def test_an_episode_with_a_bad_receipt_is_stored_unlinked(world):
    empty, other = world.recall()["receipt"], World("other")
    world.memory()
    other.memory()
    for receipt in [empty, "junk", "山:山", world.recall()["receipt"][:-1], other.recall()["receipt"]]:
        assert linked(world, receipt) is None


def test_feedback_that_is_sent_again_is_stored_once(world):
    path, before = f"/episodes/{world.episode()['id']}/feedback", world.seq
    for outcome in ("failure", "failure", "success", "failure"):
        world.agent.post(path, {"outcome": outcome})
    assert world.seq == before + 3
