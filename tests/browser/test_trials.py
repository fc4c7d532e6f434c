import pytest
from playwright.sync_api import expect

from tests.trials.conftest import TEXT, Live

pytestmark = pytest.mark.browser


def test_a_trial_runs_to_its_verdict_on_an_open_page_and_is_approved_with_a_key(world, open_page):
    live, proposal = Live(world), world.propose(TEXT)
    ada, bo = open_page("reviewer"), open_page("admin")
    for page in (ada, bo):
        page.goto(f"/p/default/proposals/{proposal['id']}")
        page.keyboard.press("l")
        expect(page.get_by_role("heading", name="Try it live")).to_be_visible()
    at_half = ada.locator("#estimate").inner_text()
    ada.get_by_label("10%").check()
    expect(ada.locator("#estimate")).not_to_have_text(at_half, use_inner_text=True)
    bo.keyboard.press("s")
    expect(bo.get_by_role("heading", name="No unit has been counted yet.")).to_be_visible()
    ada.get_by_role("button", name="Start the trial").click()
    expect(ada.get_by_role("alert")).to_contain_text("on trial already")

    live.run(world.reread(proposal)["trial"], "success", "failure")
    expect(bo.get_by_role("heading", name="Agents did better")).to_be_visible(timeout=10_000)
    bo.keyboard.press("a")
    expect(bo.locator(".toast")).to_contain_text("Approved")
    assert world.served() == [TEXT]


def test_a_memory_that_agents_do_better_without_is_retired_with_a_key(world, page):
    live = Live(world)
    trial = live.run(live.withhold(world.memory(TEXT)), "failure", "success")
    page.goto(f"/p/default/trials/{trial['id']}")
    page.keyboard.press("r")
    expect(page.locator(".toast")).to_contain_text("Retired")
    assert world.served() == []
