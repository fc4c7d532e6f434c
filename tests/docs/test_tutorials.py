"""The two tutorials that go from nothing to a lesson, run as they are printed. The model is a script."""

import re
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from playwright.sync_api import expect

from tests.browser.conftest import launch_chromium
from tests.client.hooks.coding_agents import Laptop, only_loopback
from tests.client.hooks.mock_model import MockModel
from tests.ops.fixtures import new_installation
from tests.ops.installation import wait_for
from tests.paths import ROOT
from tests.standin import StandIn, ToolCall

pytestmark = pytest.mark.process


def code_in(name, language):
    tokens = MarkdownIt().parse((ROOT / "docs/tutorials" / name).read_text())
    return "".join(token.content for token in tokens if token.info == language)


def commands_after_serve(name):
    """CI installs the package in a step of its own."""
    install, serve, *others = code_in(name, "sh").splitlines()
    assert install.startswith('pip install "git+URL"') and serve == "memoryreview serve" and len(others) <= 3
    return others


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Gives a laptop on which the server runs, and a browser that has followed its link."""
    monkeypatch.delenv("TEST_DATABASE_URL", raising=False)
    with ExitStack() as stack:
        stack.enter_context(only_loopback())
        laptop = Laptop(tmp_path, stack.enter_context(MockModel()))
        installation = stack.enter_context(new_installation(tmp_path))
        server = stack.enter_context(installation.serving())
        laptop.env |= {"MEMORYREVIEW_HOME": str(installation.home), "MEMORYREVIEW_URL": server.url}
        laptop.env["PATH"] = f"{Path(sys.executable).parent}:{laptop.env['PATH']}"
        page = stack.enter_context(launch_chromium()).new_page(base_url=server.url)
        page.goto(server.link)
        page.wait_for_url("**/p/**")
        yield laptop, page


def click_when_there(page, role, name):
    """The worker makes some things, and a reader would reload."""
    found = page.get_by_role(role, name=name).first
    wait_for(lambda: page.wait_for_timeout(300) or found.is_visible() or (page.reload() and False))
    found.click()


def approve(page, words):
    page.wait_for_url(re.compile("consolidations|proposals"))
    click_when_there(page, "link", words)
    page.get_by_role("button", name="Approve").first.click()
    expect(page.get_by_text("Approved").first).to_be_visible()


def expect_served(page, task, words):
    page.goto("/p/default/settings/connect")
    page.get_by_role("link", name=task).first.click()
    page.get_by_role("link", name="Why did it do that?").click()
    page.wait_for_url("**/why")
    expect(page.locator("main")).to_contain_text(words)


def test_give_your_coding_agent_reviewed_memory(start):
    laptop, page = start
    init, work, later = commands_after_serve("coding-agent.md")
    task, correction = re.findall(r"^> (.*)", (ROOT / "docs/tutorials/coding-agent.md").read_text(), re.M)
    page.goto(laptop.run("sh", "-c", init).split()[-1])
    expect(page.get_by_text("Waiting for the first episode")).to_be_visible()

    assert work == "claude"
    laptop.ask("claude-code", task, "$ echo npm install express", "I added it with npm.")
    expect(page.get_by_role("link", name=task)).to_be_visible()
    laptop.ask("claude-code", correction, "I will.", resume=True)
    expect(page.get_by_role("listitem").filter(has_text=task)).to_contain_text("failure")

    page.get_by_role("link", name="See what goes wrong").click()
    click_when_there(page, "link", "pnpm")
    page.get_by_role("button", name="Draft a lesson").click()
    approve(page, "pnpm")

    prompt = re.fullmatch('claude -p "(.*)"', later)[1]
    assert "pnpm in this repository" in laptop.ask("claude-code", prompt, "Done.")
    expect_served(page, prompt, "pnpm in this repository")


def support_model(system, messages):
    """It refunds to the card, unless its prompt or an error names vouchers."""
    if "Refunded" in str(messages):
        return "It is refunded."
    order = int(re.search(r"order (\d+)", str(messages))[1])
    return ToolCall(
        "refund", {"order": order, "method": "voucher" if "voucher" in f"{system}{messages}" else "card"}
    )


def test_teach_a_support_agent_from_its_failures(start):
    laptop, page = start
    export, first, second = commands_after_serve("support-agent.md")
    (laptop.repository / "support.py").write_text(code_in("support-agent.md", "python"))
    laptop.env["MEMORYREVIEW_TOKEN"] = laptop.run("sh", "-c", f'{export}; echo "$MEMORYREVIEW_TOKEN"').strip()
    with StandIn(support_model) as model:
        laptop.env |= {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "dummy"}
        assert "Refused calls: 3" in laptop.run("sh", "-c", first)

        page.get_by_role("link", name="Families").click()
        page.get_by_role("link", name="refunds").first.click()
        click_when_there(page, "button", "Draft lessons")
        approve(page, "voucher")

        assert "Refused calls: 0" in laptop.run("sh", "-c", second)
    expect_served(page, "order 97", "voucher")
