import re

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser


@pytest.fixture(params=["mouse", "keyboard"])
def use(request, page):
    """Works a control by clicking it, or by its key."""

    def use(name, key):
        control = page.locator("a, button, .segments label").filter(
            has_text=re.compile(rf"^\s*{name}"), visible=True
        )
        expect(control.last).to_be_visible()
        expect(
            page.locator("[type=submit].htmx-request, a.htmx-request, #decide.htmx-request")
        ).to_have_count(0)
        control.last.click() if request.param == "mouse" else page.keyboard.press(key)

    return use


def told(page, text):
    expect(page.locator(".toast")).to_contain_text(text)


def statuses(world):
    return [memory["status"] for memory in world.reviewer.get("/memories")["items"]]


def test_approving_editing_downgrading_rejecting_and_undoing(world, page, use):
    texts = ["First lesson.", "Second lesson.", "Third lesson.", "Fourth lesson.", "Fifth lesson."]
    first, *_, last = [world.propose(text, applies_when=None, confidence=None) for text in texts]
    page.goto(f"/p/default/proposals/{first['id']}")

    use("Approve", "a")
    expect(page.get_by_role("alert")).to_contain_text("Choose a confidence")
    use("High", "3")
    use("Approve", "a")
    told(page, "Approved")
    (memory,) = world.recall()["memories"]
    assert (memory["confidence"], memory["applies_when"]) == (0.9, "The task is like “Refund order 1”")

    use("Medium", "2")
    use("Edit", "e")
    page.get_by_label("Text", exact=True).fill("")
    page.keyboard.type("Edited, and a real reader.")
    expect(page.locator("#previews")).to_contain_text("Edited, and a real reader.")
    use("Save and approve", "Control+Enter")
    told(page, "Approved: “Edited")
    assert world.served() == ["First lesson.", "Edited, and a real reader."]

    use("Downgrade", "d")
    use("Keep only the episodes", "o")
    told(page, "Downgraded to episodes")
    assert [episode["text"] for episode in world.recall()["episodes"]] == ["task: Refund order 3"]

    use("Medium", "2")
    use("Downgrade", "d")
    use("Serve as tentative", "t")
    told(page, "Downgraded to tentative")
    assert world.recall()["memories"][-1]["confidence"] == 0.3

    use("Reject", "r")
    expect(page.get_by_label("Reason")).to_be_focused()
    page.keyboard.type("Too narrow.")
    use("Reject", "Enter")
    expect(page.get_by_text("The queue is clear")).to_be_visible()
    assert world.agent.get(f"/proposals/{last['id']}")["decision"]["reason"] == "Too narrow."

    use("Undo", "u")
    expect(page.locator(".lead")).to_have_text("Fifth lesson.")
    assert world.agent.get(f"/proposals/{last['id']}")["state"] == "pending"


def test_editing_reverting_downgrading_reaffirming_and_retiring_a_memory(world, page, use):
    memory = world.memory("Refund web orders as a voucher.")
    page.goto(f"/p/default/memories/{memory['id']}")

    use("Edit", "e")
    page.get_by_label("Text", exact=True).fill("Refund orders as a voucher.")
    use("Save as version 2", "Control+Enter")
    told(page, "Edited")
    assert world.served() == ["Refund orders as a voucher."]

    page.locator("#decide").get_by_role("link", name="Revert").click()
    expect(page.locator("ins")).to_have_text("web")
    page.locator("#decide").get_by_role("button", name="Revert").click()
    told(page, "Reverted")
    assert world.served() == ["Refund web orders as a voucher."]

    use("Reaffirm", "f")
    told(page, "Reaffirmed")
    assert world.read(memory["id"])["review_by"]

    for name, key, status in (("Serve as tentative", "t", "tentative"), ("Keep only", "o", "episodes")):
        use("Downgrade", "d")
        use(name, key)
        told(page, f"Downgraded to {status}")
        assert statuses(world) == [status]

    use("Retire", "r")
    expect(page.get_by_text("Agents stop getting it")).to_be_visible()
    use("Retire", "Control+Enter")
    told(page, "Retired")
    assert world.recall()["prompt"] == ""

    use("Undo", "u")
    told(page, "Undone")
    assert statuses(world) == ["episodes"]

    page.keyboard.press("v")
    expect(page.get_by_text("Back to version 5")).to_be_visible()
    page.keyboard.press("Control+Enter")
    told(page, "Reverted")
    assert statuses(world) == ["tentative"]


def test_deciding_and_undoing_in_bulk(world, page, use):
    for text in ("A.", "B.", "C."):
        world.propose(text, applies_when=None, confidence=None)
    page.goto("/p/default/")
    for key in "jxjx":
        page.keyboard.press(key)
    use("Approve", "a")
    use("Low", "1")
    use("Approve these", "Control+Enter")
    told(page, "Approved: 2")
    assert [memory["applies_when"][-2] for memory in world.recall()["memories"]] == ["1", "2"]

    page.keyboard.press("*")
    use("Reject", "r")
    page.get_by_role("button", name="We already know this.").click()
    use("Reject these", "Control+Enter")
    told(page, "Rejected: 1")

    page.goto("/p/default/memories")
    page.get_by_label("Select this page").check()
    use("Retire", "r")
    use("Retire these", "Control+Enter")
    told(page, "Retired: 2")
    assert world.served() == []
    use("Undo", "u")
    told(page, "Undone: 2")
    assert world.served() == ["A.", "B."]


def test_a_conflict_keeps_the_typing_and_a_second_try_goes_through(world, page):
    proposal = world.propose()
    page.goto(f"/p/default/proposals/{proposal['id']}?do=edit")
    page.get_by_label("Text", exact=True).fill("Mine.")
    world.admin.patch(f"/proposals/{proposal['id']}", {"revision": 1, "text": "Theirs."})
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("alert")).to_contain_text("revision 2")
    expect(page.locator(".lead")).to_have_text("Theirs.")
    expect(page.get_by_label("Text", exact=True)).to_have_value("Mine.")
    page.get_by_role("button", name="Save and approve").click()
    told(page, "Approved")
    assert world.served() == ["Mine."]


def test_searching_lazy_evidence_and_the_keyboard_sheet(world, page):
    sources = [world.episode(messages=[{"role": "user", "content": f"Words {n}"}])["id"] for n in range(3)]
    world.propose("周末喜欢去爬山看日出", sources=sources)
    world.propose("Something else.")
    page.goto("/p/default/")
    page.keyboard.press("/")
    page.keyboard.insert_text("爬山")
    expect(page.locator("[data-row]")).to_have_count(1)
    expect(page).to_have_url(re.compile("q=%E7%88%AC"))
    page.locator(".row-title").click()
    expect(page.get_by_text("Words 1")).to_be_visible()
    expect(page.get_by_text("Words 2")).to_have_count(0)
    page.locator(".exhibit > summary").last.click()
    expect(page.get_by_text("Words 2")).to_be_visible()
    page.keyboard.press("?")
    page.get_by_label("Turn single-key shortcuts off").check()
    page.keyboard.press("Escape")
    page.keyboard.press("?")
    expect(page.get_by_role("dialog")).to_be_hidden()


def test_the_forms_work_without_a_script(world, open_page):
    world.propose(confidence=None)
    page = open_page(java_script_enabled=False)
    page.get_by_role("link", name="1 proposal waits for review").click()
    page.get_by_role("link", name="Refund as a voucher.").click()
    page.get_by_label("Medium").check()
    page.get_by_role("button", name="Approve").click()
    told(page, "Approved")
    assert world.served() == ["Refund as a voucher."]


def test_no_page_scrolls_sideways_on_a_phone(world, open_page):
    memory = world.memory("x" * 300)
    proposal = world.change("update", memory, text="y" * 300)
    page = open_page("admin", viewport={"width": 390, "height": 800})
    paths = [
        "",
        "overview",
        f"proposals/{proposal['id']}/trial",
        "memories",
        "episodes",
        "families",
        "families/refunds",
        "audit",
        "settings",
        "settings/connect",
    ]
    for path in [*paths, f"memories/{memory['id']}", f"proposals/{proposal['id']}?do=edit"]:
        page.goto(f"/p/default/{path}")
        assert page.evaluate("document.documentElement.scrollWidth") <= 390, path


def test_the_api_reference_works_offline(page, live_server):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.goto("/api/v1/docs")
    page.get_by_text("/api/v1/recall").click()
    expect(page.get_by_text("Approved memory for one task")).to_be_visible()
    assert all(url.startswith((live_server.url, "data:")) for url in requested)


def test_a_policy_violation_would_be_noticed(open_page):
    page = open_page()
    with page.expect_console_message(lambda message: message.text.startswith("CSP")):
        page.evaluate("document.body.setAttribute('style', 'color: red')")
    assert open_page.errors
    open_page.errors.clear()
