import re

import pytest
from django.test import Client

from memoryreview.core.accounts.links import first_admin_link, operator_link
from memoryreview.models import Token, User
from tests.world import Caller

PASSWORD = "correct horse staple"


def secret_in(response):
    return re.search(r'<pre tabindex="0">(.*?)</pre>', response.text)[1]


@pytest.fixture
def first_admin(db):
    client = Client()
    client.get(first_admin_link(""))
    return client


def test_the_first_link_signs_in_an_admin_once(db):
    link, client = first_admin_link(""), Client()
    assert "No episode has come in yet" in client.get(link, follow=True).text
    assert User.objects.get().is_superuser
    assert Client().get(link).status_code == 404


@pytest.mark.parametrize("headers", [{"User-Agent": "Slackbot-LinkExpanding"}, {"Sec-Purpose": "prefetch"}])
def test_a_link_preview_does_not_use_the_link_up(db, headers):
    link = first_admin_link("")
    assert "Use it now" in Client().get(link, headers=headers).text
    assert Client().post(link).url == "/"


def test_a_password_set_after_a_link_signs_in(first_admin):
    assert (
        first_admin.post("/password", {"new_password1": "short", "new_password2": "short"}).status_code == 422
    )
    first_admin.post("/password", {"new_password1": PASSWORD, "new_password2": PASSWORD})
    assert Client().post("/sign-in", {"username": "admin", "password": PASSWORD}).url == "/"
    assert "old_password" in first_admin.get("/password").text


def test_guessing_locks_that_name_out_but_not_others_or_links(world):
    for role in ("viewer", "reviewer"):
        user = world.user(role)
        user.set_password(PASSWORD)
        user.save()
    for _ in range(5):
        Client().post("/sign-in", {"username": "default-viewer", "password": "guess"})
    assert Client().post("/sign-in", {"username": "default-viewer", "password": PASSWORD}).status_code == 429
    assert (
        Client().post("/sign-in", {"username": "default-reviewer", "password": PASSWORD}).status_code == 302
    )
    assert Client().get(operator_link("default-viewer")).url == "/"


def test_only_the_first_admin_creates_projects(first_admin, world):
    assert first_admin.post("/projects", {"name": "支持 desk"}, follow=True).status_code == 200
    assert first_admin.post("/projects", {"name": "a/b"}).status_code == 422
    assert world.browser("admin").post("/projects", {"name": "mine"}).status_code == 403


def test_an_admin_invites_changes_and_removes_a_member(world):
    admin, kim = world.browser("admin"), Client()
    kim.get(secret_in(admin.post("/p/default/settings", {"action": "add", "name": "kim", "role": "viewer"})))
    assert kim.post("/p/default/undo").status_code == 403
    admin.post("/p/default/settings", {"action": "set", "name": "kim", "role": "reviewer"})
    assert kim.post("/p/default/undo").status_code == 302
    admin.post("/p/default/settings", {"action": "remove", "name": "kim"})
    assert kim.get("/p/default/").status_code == 404


def test_a_token_is_shown_once_limited_and_revocable(world):
    admin = world.browser("admin")
    form = {"role": "agent", "name": "desk", "families": "refunds\r\n\r\nreturns"}
    secret = secret_in(admin.post("/p/default/settings/tokens", form))
    assert secret not in admin.get("/p/default/settings/tokens").text
    Caller(secret).post("/recall", {"family": "returns"}, 200)
    Caller(secret).post("/recall", {"family": "billing"}, 403)
    admin.post("/p/default/settings/tokens", {"revoke": Token.objects.get(name="desk").pk})
    Caller(secret).post("/recall", {"family": "returns"}, 401)


def test_a_reviewer_cannot_mint_more_than_they_hold(world, reviewer):
    assert reviewer.post("/p/default/settings/tokens", {"role": "agent"}).status_code == 403
    assert reviewer.post("/p/default/settings/tokens", {"role": "admin"}).status_code == 422
