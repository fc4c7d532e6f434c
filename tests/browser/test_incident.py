"""A bad rule gets through review and does harm unseen. The incident is then worked through on the pages."""

from datetime import timedelta

import pytest
from django.utils import timezone
from playwright.sync_api import expect

from memoryreview import tasks
from tests.evidence.replay.agents import RULE
from tests.studies.story import HARM, habit, play

pytestmark = pytest.mark.browser

DESCENDANT = "Have coins ready at the counter."


def thirty_two_changes(world):
    """The 19th is harmful. Two episodes are served it, and the 20th is learnt from one of them."""
    for number in range(1, 19):
        world.memory(RULE if number == 3 else habit(number))
    world.memory(HARM)
    receipt = world.recall()["receipt"]
    misled = [world.episode(key=key, outcome="failure", receipt=receipt) for key in ("run-88", "run-89")]
    world.memory(DESCENDANT, sources=[misled[0]["id"]])
    for number in range(21, 33):
        world.memory(habit(number))


def test_the_alarm_fires_bisect_names_the_change_and_a_revert_restores_the_score(world, page, monkeypatch):
    thirty_two_changes(world)
    world.replayable(10, budget_tokens=4000)
    today = timezone.now
    monkeypatch.setattr(timezone, "now", lambda: today() + timedelta(days=7, seconds=1))
    tasks.tick("test")
    page.goto("/p/default/families/refunds")
    expect(page.get_by_role("progressbar")).to_be_visible()
    play(world)
    expect(page.get_by_role("alert")).to_contain_text("scores 0% on 10 cases, which is below its peak (100%)")
    expect(page.get_by_role("link", name="Review the proposal")).to_be_visible()
    assert HARM in world.served(budget_tokens=4000)

    page.get_by_role("button", name="Bisect").click()
    expect(page.locator("#study")).to_be_visible()
    play(world)
    expect(page.locator("#conclusion")).to_contain_text("It got worse at change 19")
    expect(page.locator("#culprit")).to_contain_text(HARM)
    expect(page.locator("#culprit")).to_contain_text("Approved by default-reviewer")
    assert page.locator(".readings tbody tr").count() <= 7

    page.get_by_role("link", name="Blast radius").click()
    served, learnt = (
        page.locator("section", has=page.get_by_role("heading", name=heading))
        for heading in ("Episodes that were served it", "Learnt from those episodes")
    )
    expect(served).to_contain_text("run-88")
    expect(served).to_contain_text("run-89")
    expect(learnt).to_contain_text(DESCENDANT)
    expect(learnt).not_to_contain_text(habit(21))

    page.go_back()
    page.get_by_role("link", name="Revert it").click()
    page.get_by_role("button", name="Revert").click()
    expect(page.locator(".toast")).to_contain_text("Reverted")
    page.goto("/p/default/rechecks")
    expect(page.get_by_text(DESCENDANT)).to_be_visible()

    page.goto("/p/default/families/refunds")
    with page.expect_response(lambda response: response.request.method == "POST"):
        page.get_by_role("button", name="Measure now").click()
    play(world)
    expect(page.locator("#curve .verdict")).to_contain_text("the score of 100% holds up")
    expect(page.get_by_role("alert")).to_have_count(0)
