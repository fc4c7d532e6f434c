import re

from tests.world import Caller, visible_text

PAGE = "/p/default/settings/connect"


def test_an_admin_gets_a_token_and_sees_the_first_episode_arrive(world):
    browser = world.browser("admin")
    page = browser.post(PAGE)
    assert "Waiting for the first episode" in visible_text(page)
    poll = re.search(r'hx-get="([^"]*arrivals[^"]*)"', page.text)[1]
    assert browser.get(poll).status_code == 204
    token = re.search(r"MEMORYREVIEW_TOKEN=(mr_[\w-]+)", page.text)[1]
    Caller(token).post("/episodes", {"family": "refunds", "task": "Refund <b>order</b> 88"})
    assert "Refund &lt;b&gt;order&lt;/b&gt; 88" in visible_text(browser.get(poll))
    assert token not in browser.get(PAGE).text
