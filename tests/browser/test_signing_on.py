import pytest
from playwright.sync_api import expect

from tests.web.test_single_sign_on import provider  # noqa: F401

pytestmark = pytest.mark.browser


def test_single_sign_on_leads_through_the_provider_to_the_page_that_was_asked_for(world, page, provider):  # noqa: F811
    world.person("reviewer", "kim@example.com")
    page.context.clear_cookies()
    page.goto("/p/default/memories")
    page.get_by_role("link", name="Use single sign-on").click()
    expect(page.locator("header")).to_contain_text("kim@example.com")
    assert page.url.endswith("/p/default/memories")
