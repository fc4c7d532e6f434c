from datetime import timedelta

import pytest
from django.utils import timezone

from memoryreview import tasks
from memoryreview.models import Recheck


@pytest.fixture
def wait(monkeypatch):
    start = timezone.now()

    def wait(**time):
        monkeypatch.setattr(timezone, "now", lambda: start + timedelta(**time))

    wait.at = lambda **time: (start + timedelta(**time)).isoformat()
    return wait


def flagged():
    return sorted(Recheck.objects.filter(open=True).values_list("version__text", "cause"))


def keep(world, episode, action, **fields):
    return world.reviewer.post(f"/episodes/{episode['id']}/decision", {"action": action} | fields)


def test_expiry_holds_at_the_instant_with_no_job(world, wait):
    world.memory(expires_at=wait.at(days=1))
    wait(days=1, microseconds=-1)
    assert world.served()
    wait(days=1)
    assert not world.served() and not world.agent.ids("/memories")


def test_a_review_date_brings_it_back_once_and_deletes_nothing(world, wait):
    memory = world.memory("Due.", review_by=wait.at(days=7))
    world.memory("Later.", review_by=wait.at(days=9))
    wait(days=8)
    tasks.run_sweeps()
    tasks.run_sweeps()
    assert flagged() == [("Due.", "due")] and len(world.served()) == 2
    assert "its review date has passed" in world.browser("viewer").get("/p/default/rechecks").text
    world.act(memory, "reaffirm")
    tasks.run_sweeps()
    assert flagged() == []


def test_disuse_counts_only_where_agents_send_receipts(world, wait):
    for text, family in (
        ("Parcels go by post.", "refunds"),
        ("Never used.", "refunds"),
        ("Unknown.", "shop"),
    ):
        world.memory(text, family)
    wait(days=91)
    world.episode(receipt=world.recall(query="parcels", limit=1)["receipt"])
    world.episode("shop")
    tasks.tidy_families()
    assert flagged() == [("Never used.", "unused")]


def test_three_episodes_against_it_bring_it_back(world):
    about = {"subject": "kim", "kind": "preference"}
    memory = world.memory("Enjoys spicy food", **about)
    against = {"episode": world.episode(subject="kim")["id"], "stance": "contradicts"}
    world.change("retire", memory, sources=[against])
    world.propose("Dislikes spicy food", **about)
    world.propose("Likes tea", **about)
    assert flagged() == []
    world.propose("Dislikes spicy food", **about)
    assert flagged() == [("Enjoys spicy food", "contradicted")] and world.served(subject="kim")


def test_a_pinned_episode_is_served_to_its_subject_unless_shared(world):
    episode = world.episode(subject="kim")
    assert keep(world, episode, "pin") == keep(world, episode, "pin")
    assert [len(world.recall(subject=name)["episodes"]) for name in ("kim", "lee")] == [1, 0]
    assert keep(world, episode, "unpin")["pins"] == [] and not world.recall(subject="kim")["prompt"]
    keep(world, episode, "pin", share=True)
    assert world.recall(subject="lee")["episodes"][0]["id"] == episode["id"]


def test_an_archived_episode_leaves_the_list_but_not_a_search(world):
    episode, viewer = world.episode(task="Dusty"), world.browser("viewer")
    assert keep(world, episode, "archive")["archived"]
    listed = [
        "Dusty</a>" in viewer.get(f"/p/default/episodes?{query}").text
        for query in ("", "q=dusty", "show=archived")
    ]
    assert listed == [False, True, True]
    assert world.viewer.ids("/episodes", archived=False) == []


def test_retention_never_takes_what_is_cited_held_or_new(world, wait):
    plain, held, retired, waiting, rejected = (world.episode(feedback=f"note{n}") for n in range(5))
    keep(world, held, "hold")
    world.act(world.memory(sources=[retired["id"]]), "retire")
    world.propose("Waiting.", sources=[waiting["id"]])
    rejected = world.decide(
        world.propose("No.", sources=[{"episode": rejected["id"], "quote": "note4"}]), "reject", reason="No."
    )
    elsewhere = world.episode("shop")
    wait(days=31)
    imported = world.episode(occurred_at="2001-01-01T00:00:00Z")
    tasks.tidy_families()
    assert len(world.viewer.ids("/episodes")) == 7
    world.policy(keep_days=30)
    tasks.tidy_families()
    assert set(world.viewer.ids("/episodes")) == {
        each["id"] for each in (held, retired, waiting, elsewhere, imported)
    }
    assert world.viewer.get(f"/episodes/{plain['id']}", 404)
    assert world.reread(rejected)["text"] is None and world.decide(rejected, "undo", status=409)
