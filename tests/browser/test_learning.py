"""From an upload to a served lesson, and labelling by key."""

import json

import pytest
from playwright.sync_api import expect

from tests.learning.tool_runs import cents_error, patterns, record, say
from tests.world import work

pytestmark = pytest.mark.browser


def test_an_import_offers_to_draft_lessons_and_the_pattern_shows_its_steps(world, page):
    lines = (
        json.dumps({"family": "refunds", "messages": say("user", f"Refund {n}") + cents_error()})
        for n in range(3)
    )
    page.goto("/p/default/import")
    page.set_input_files(
        "[type=file]", {"name": "a.jsonl", "mimeType": "text/plain", "buffer": "\n".join(lines).encode()}
    )
    page.locator("[data-submit]").click()
    for waiting, button in (("Reading the files", "Import"), ("Importing", "Draft lessons")):
        expect(page.locator("h1")).to_contain_text(waiting)
        work()
        page.get_by_role("button", name=button, exact=True).click()
    expect(page.get_by_role("heading", name="Lessons from failures")).to_be_visible()
    work()
    expect(page.get_by_role("link", name="multiply `amount` by 100")).to_be_visible()
    page.get_by_role("link", name="Patterns", exact=True).click()
    page.get_by_text("Show the failing steps").click()
    expect(page.locator(".occurrence ins")).to_have_text(["1250"] * 3)
    page.locator(".pattern-title").click()
    page.get_by_role("button", name="Mute").click()
    expect(page.get_by_role("button", name="Unmute")).to_be_visible()
    assert patterns(world) == []


def test_labelling_and_writing_a_lesson_by_key(world, page):
    older, newer = (record(world, cents_error(), outcome="unknown") for _ in range(2))
    page.goto(f"/p/default/episodes/{newer}")
    page.keyboard.press("c")
    page.keyboard.type("It sent euros first.")
    page.keyboard.press("Escape")
    page.keyboard.press("f")
    page.wait_for_url(f"**/{older}")
    expect(page.locator("#feedback")).to_have_value("")
    page.get_by_label("Cite step 3").check()
    page.keyboard.press("l")
    expect(page.get_by_label("The lesson")).to_be_focused()
    page.keyboard.type("Send amounts in cents.")
    page.keyboard.press("Control+Enter")
    expect(page.locator("mark").first).to_contain_text("1250")
    assert world.viewer.get(f"/episodes/{newer}")["feedback"] == "It sent euros first."


def test_an_admin_turns_daily_drafting_on_and_off(world, open_page):
    world.episode()
    page = open_page("admin")
    page.goto("/p/default/families/refunds/consolidations")
    expect(page.get_by_text("With no model")).to_be_visible()
    for button, trigger in (("Draft daily", "hours"), ("Stop drafting daily", "manual")):
        page.get_by_role("button", name=button).click()
        expect(page.get_by_role("button", name=button, exact=True)).to_have_count(0)
        (family,) = world.viewer.get("/families")["items"]
        assert (family["strategy"], family["trigger"]) == ("failures", trigger)
