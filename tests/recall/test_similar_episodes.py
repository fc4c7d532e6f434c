import pytest

from memoryreview.lib.text.budget import estimate_tokens
from memoryreview.models import Family
from memoryreview.recall import similar_episodes
from tests.studies.story import play, start


def similar(task, subject=None, **options):
    return similar_episodes.SimilarEpisodes(Family.objects.get(name="refunds")).similar(
        task, subject, limit=10, **options
    )


def test_the_most_similar_successes_come_first_once_each(world):
    tasks = ("Return the kettles", "return the kettles", "Return a lamp")
    _, kettle, lamp = (world.episode(task=task)["id"] for task in tasks)
    assert similar("My kettle leaks") == [kettle, lamp]


def test_what_may_not_be_shown_is_passed_over(world):
    world.episode(task="Return a kettle")
    world.episode(outcome="failure")
    world.episode("billing")
    world.agent.post(f"/episodes/{world.episode()['id']}/feedback", {"outcome": "failure"})
    world.admin.post("/erasures", {"episode": world.episode()["id"]})
    world.reviewer.post(f"/episodes/{world.episode()['id']}/decision", {"action": "archive"})
    kims = world.episode(subject="kim")["id"]
    assert similar("return a  KETTLE") == similar("Return a kettle", "lee") == []
    assert similar("Return a kettle", "kim") == similar("Return a kettle", "lee", shared=True) == [kims]


@pytest.mark.parametrize("bound", ["SUCCESSES", "EPISODES"])
def test_only_the_newest_are_searched(world, monkeypatch, bound):
    monkeypatch.setattr(similar_episodes, bound, 2)
    _, *newest = [world.episode(task=task)["id"] for task in ("kettle", "lamp", "chair")]
    assert similar("a kettle leaks") == newest[::-1]


def test_a_search_that_is_full_keeps_the_newest(world, monkeypatch):
    monkeypatch.setattr(similar_episodes, "_MOST_BYTES", 5000)
    _, newest = [world.episode(task=task)["id"] for task in ("kettle", "lamp")]
    assert similar("a kettle leaks") == [newest]


@pytest.mark.parametrize(("budget", "count"), [(50, 0), (200, 1), (700, 2)])
def test_examples_are_shortened_to_the_budget(world, budget, count):
    talk = [{"role": "assistant", "content": "Let me look into that. " * 200}]
    best = world.episode(task="Return a kettle", messages=talk)["id"]
    for _ in range(4):
        world.episode(messages=talk)
    packed = similar_episodes.SimilarEpisodes(Family.objects.get()).recall(
        "The kettle", None, budget_tokens=budget
    )
    assert len(packed.blocks) == len(packed.episodes) == count
    assert [episode["id"] for episode in packed.episodes[:1]] == [best][:count]
    assert estimate_tokens(packed.prompt) <= budget


@pytest.mark.parametrize("share", [False, True])
def test_a_curve_shows_one_subjects_episode_to_another_only_by_policy(world, share):
    world.memory()
    world.episode(task="Return the kettle", subject="kim")
    world.policy(runner="external", share_sources=share)
    world.cases(1, subject="lee")
    start(world, "curve")
    assert any("kettle" in run["prompt"] for run in play(world)) == share
