import pytest
from playwright.sync_api import expect

from tests.evidence.replay.agents import learns_from_anything, misled_by_the_rule

pytestmark = pytest.mark.browser


def test_a_replay_started_on_the_page_fails_live_and_an_admin_overrides(world, open_page):
    proposal = world.propose()
    world.replayable(8)
    page = open_page("admin")
    page.goto(f"/p/default/proposals/{proposal['id']}")
    page.get_by_role("button", name="Run a replay").click()
    expect(page.get_by_role("progressbar")).to_be_visible()
    world.play(misled_by_the_rule)
    expect(page.locator(".verdict")).to_contain_text(
        "It did worse than no memory, raw episodes and current memory."
    )
    expect(page.locator(".cases .badge", has_text="broke")).to_have_count(8)
    expect(page.get_by_role("button", name="Approval is blocked")).to_be_disabled()
    page.get_by_role("link", name="Override").click()
    page.get_by_label("Why this may be served anyway").fill("The cases are out of date.")
    page.keyboard.press("Enter")
    expect(page.locator(".toast")).to_contain_text("Approved")
    assert world.served() == ["Refund as a voucher."]


def test_the_page_offers_the_episodes_when_they_did_as_well(world, page):
    world.replayable(2)
    proposal = world.propose()
    world.play(learns_from_anything)
    page.goto(f"/p/default/proposals/{proposal['id']}")
    page.get_by_role("link", name="Keep only the episodes").click()
    page.get_by_role("button", name="Keep only the episodes").click()
    expect(page.locator(".toast")).to_contain_text("Downgraded to episodes")


def test_mending_commenting_resolving_a_conflict_and_absorbing_a_duplicate(world, page):
    about = {"subject": "kim", "kind": "preference"}
    world.memory("Enjoys spicy food", **about)
    sources = [world.episode(family, subject="kim")["id"] for family in ("refunds", "billing")]
    proposal = world.propose("Dislikes spicy food", sources=sources, **about)
    page.goto(f"/p/default/proposals/{proposal['id']}")
    page.locator(".finding.block button").click()
    expect(page.locator("#fix del")).to_have_text(sources[1])
    page.get_by_role("button", name="Save ctrl").click()
    expect(page.locator(".finding.block")).to_have_count(0)

    page.get_by_label("Comment", exact=True).fill("Since when?")
    page.get_by_role("button", name="Ask the proposer").click()
    expect(page.get_by_text("asked the proposer for a change")).to_be_visible()

    page.keyboard.press("c")
    page.get_by_role("button", name="Keep both").click()
    expect(page.get_by_role("alert")).to_contain_text("change a condition")
    page.keyboard.press("p")
    expect(page.locator(".toast")).to_contain_text("Approved")
    assert world.served(subject="kim") == ["Dislikes spicy food"]

    page.goto(f"/p/default/proposals/{world.propose('dislikes spicy food.', **about)['id']}")
    page.get_by_role("button", name="Add its sources to that memory").click()
    expect(page.locator(".toast")).to_contain_text("Added as evidence")
    assert [len(memory["sources"]) for memory in world.recall(subject="kim")["memories"]] == [2]
