"""Two people in two browsers, who act on the same things in turn."""

import pytest
from playwright.sync_api import expect

from memoryreview.models import Family
from tests.evidence.replay.agents import follows_the_rule, misled_by_the_rule

pytestmark = pytest.mark.browser


@pytest.fixture
def both(open_page):
    def at(path):
        pages = open_page("reviewer"), open_page("admin")
        for page in pages:
            page.goto(f"/p/default/{path}")
        return pages

    return at


def test_an_old_undo_meets_the_colleagues_approval(world, both):
    proposal = world.decide(world.propose(), "reject", reason="No.")
    ada, bo = both(f"proposals/{proposal['id']}")
    bo.keyboard.press("u")
    bo.get_by_role("button", name="Approve").click()
    expect(bo.locator(".toast")).to_contain_text("Approved")
    ada.keyboard.press("u")
    expect(ada.get_by_role("alert")).to_contain_text("default-admin approved it")
    assert world.served() == [proposal["text"]]


@pytest.mark.parametrize(("kind", "save"), [("proposals", "Save only"), ("memories", "Save as version")])
def test_both_edit_and_both_edits_hold(world, both, kind, save):
    row = world.propose() if kind == "proposals" else world.memory()
    ada, bo = both(f"{kind}/{row['id']}?do=edit")
    bo.get_by_label("Not when").fill("It is a gift.")
    bo.get_by_role("button", name=save).click()
    expect(bo.locator(".toast")).to_be_visible()
    ada.get_by_label("Text", exact=True).fill("Refund as credit.")
    ada.get_by_role("button", name=save).click()
    expect(ada.get_by_role("alert")).to_contain_text("default-admin")
    expect(ada.get_by_label("Not when")).to_have_value("It is a gift.")
    ada.get_by_role("button", name=save).click()
    expect(ada.locator(".toast")).to_be_visible()
    now = world.reviewer.get(f"/{kind}/{row['id']}")
    assert (now["text"], now["not_when"]) == ("Refund as credit.", "It is a gift.")


def test_a_downgrade_by_keys_does_not_serve_a_colleagues_rewrite(world, both):
    ada, bo = both(f"proposals/{world.propose()['id']}")
    bo.keyboard.press("e")
    bo.get_by_label("Text", exact=True).fill("Refund in cash.")
    bo.get_by_role("button", name="Save only").click()
    expect(bo.locator(".toast")).to_be_visible()
    ada.keyboard.press("d")
    expect(ada.get_by_role("alert")).to_contain_text("default-admin wrote revision 2")
    ada.keyboard.press("t")
    expect(ada.locator(".htmx-request")).to_have_count(0)
    assert world.served() == []


def test_two_admins_save_the_policy(world, both):
    world.policy()
    world.person("admin", "default-reviewer")
    ada, bo = both("families/refunds/policy")
    bo.get_by_label("Require a passing replay").check()
    bo.get_by_role("button", name="Save the policy").click()
    expect(bo.locator(".toast")).to_be_visible()
    ada.get_by_label("What kind of task this is").fill("Refunds.")
    ada.get_by_role("button", name="Save the policy").click()
    expect(ada.get_by_role("alert")).to_contain_text("default-admin changed require replay")
    ada.get_by_role("button", name="Save the policy").click()
    expect(ada.locator(".toast")).to_be_visible()
    assert Family.objects.get().settings == {"require_replay": True, "description": "Refunds."}


def test_bulk_approval_leaves_what_the_other_has_rejected_or_contradicted(world, both):
    rows = [world.propose(f"{word} refund damaged items in cash") for word in ("Always", "Never")]
    rows.append(world.propose("Greet the customer by name."))
    ada, bo = both("")
    ada.keyboard.press("*")
    ada.keyboard.press("a")
    expect(ada.get_by_role("heading", name="Approve 3")).to_be_visible()
    bo.goto(f"/p/default/proposals/{rows[2]['id']}?do=reject")
    bo.get_by_label("Reason").fill("Too vague.")
    bo.keyboard.press("Enter")
    expect(bo.locator(".toast")).to_contain_text("Rejected")
    ada.get_by_role("button", name="Approve these").click()
    expect(ada.locator(".bulk-item .notice.bad")).to_contain_text(
        ["conflicts with", "rejected by default-admin"]
    )
    assert world.served() == [rows[0]["text"]]


@pytest.mark.parametrize(
    ("agent", "required", "before", "after"),
    [
        (follows_the_rule, True, "Approval is blocked", "Approve a"),
        (misled_by_the_rule, False, "Approve a", "Approval is blocked"),
    ],
)
def test_the_buttons_follow_a_verdict(world, page, agent, required, before, after):
    world.replayable(10, require_replay=required)
    page.goto(f"/p/default/proposals/{world.propose()['id']}")
    expect(page.locator("#buttons button")).to_contain_text(before)
    world.play(agent)
    expect(page.locator("#buttons button")).to_contain_text(after)
    expect(page.locator("#buttons button")).to_be_enabled(enabled=required)
    page.keyboard.press("r")
    expect(page.get_by_label("Reason")).to_be_visible()


def test_typing_outlives_a_comment_and_a_fix(world, page):
    key = "sk-" + "live4Xq9Zr7Lm2Vb8Nc3Kd5Tp6W"
    proposal = world.propose(f"Call the API with {key}")
    page.goto(f"/p/default/proposals/{proposal['id']}?do=edit")
    text = page.get_by_label("Text", exact=True)
    text.fill(f"Call the refund API with {key}")
    page.get_by_label("Comment", exact=True).fill("Whose key is this?")
    page.get_by_role("button", name="Comment", exact=True).click()
    expect(page.get_by_text("commented")).to_be_visible()
    page.get_by_label("Comment", exact=True).fill("Half a thought")
    page.get_by_role("button", name="Remove the credential").click()
    expect(page.locator("#fix")).to_be_visible()
    expect(text).to_have_value("Call the refund API with [removed]")
    expect(page.get_by_label("Comment", exact=True)).to_have_value("Half a thought")
    assert world.reread(proposal)["revision"] == 1


def test_a_replay_stops_from_its_page(world, page):
    world.replayable(10)
    page.goto(f"/p/default/proposals/{world.propose()['id']}")
    page.get_by_role("button", name="Stop").click()
    expect(page.locator("#replay")).to_contain_text("It was stopped")
    expect(page.locator("header")).to_have_count(1)


def test_a_phone_in_another_zone(world, open_page):
    world.replayable(10)
    long = [{"role": ("user", "assistant")[n % 2], "content": f"Turn {n}. " * 40} for n in range(20)]
    sources = [world.episode(messages=long, occurred_at="2026-03-01T00:30:00Z")["id"]]
    proposal = world.propose(sources=sources)
    world.propose("Be brief.", sources=sources)
    world.play(follows_the_rule)
    page = open_page(viewport={"width": 390, "height": 800}, timezone_id="Asia/Tokyo", has_touch=True)
    page.goto(f"/p/default/proposals/{proposal['id']}")
    expect(page.get_by_text("2026-03-01 09:30 JST")).to_be_visible()
    assert (
        page.locator("[data-label='This change']").first.evaluate(
            "cell => cell.getBoundingClientRect().right"
        )
        <= 390
    )
    page.get_by_role("link", name="Downgrade").click()
    expect(page.get_by_role("button", name="Serve as tentative")).to_be_in_viewport()
    page.get_by_role("button", name="Serve as tentative").click()
    toast, buttons = page.locator(".toast").bounding_box(), page.locator("#buttons").bounding_box()
    assert toast["y"] + toast["height"] < buttons["y"]


def test_a_decision_asks_before_it_drops_a_comment(world, page):
    page.goto(f"/p/default/proposals/{world.propose()['id']}")
    page.get_by_label("Comment", exact=True).fill("Is this still true?")
    with page.expect_event("dialog") as asked:
        page.once("dialog", lambda dialog: dialog.dismiss())
        page.get_by_role("button", name="Approve").click()
    assert "not posted" in asked.value.message and world.served() == []
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Approve").click()
    expect(page.locator(".toast")).to_contain_text("Approved")
