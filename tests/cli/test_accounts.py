import re

import pytest

from memoryreview.core.accounts.links import redeem
from memoryreview.core.accounts.tokens import authenticate
from memoryreview.lib.errors import NotFound
from memoryreview.models import Membership, Project, Token


def members():
    return list(Membership.objects.values_list("project__name", "user__username", "role"))


def test_user_add_makes_the_default_project(cli):
    result = cli("user", "add", "ada", "--role", "reviewer")
    assert members() == [("default", "ada", "reviewer")]
    assert result.stdout == "ada has the role reviewer in default.\n"
    assert "user link ada" in result.stderr


def test_adding_a_member_again_changes_their_role(cli):
    cli("user", "add", "ada", "--role", "admin")
    cli("user", "add", "ada", "--role", "viewer")
    assert members() == [("default", "ada", "viewer")]


def test_the_project_goes_before_or_after_the_command(cli):
    cli("--project", "shop", "user", "add", "ada", "--role", "admin")
    cli("user", "add", "bob", "--role", "viewer", "--project", "shop")
    assert sorted(members()) == [("shop", "ada", "admin"), ("shop", "bob", "viewer")]


def test_user_link_prints_only_a_link_that_works_once(cli, settings):
    settings.PUBLIC_URL = "https://memory.example.com"
    cli("user", "add", "ada", "--role", "viewer")
    printed = re.fullmatch(r"https://memory\.example\.com/link/(\S+)\n", cli("user", "link", "ada").stdout)
    assert redeem(printed[1]).username == "ada"
    with pytest.raises(NotFound):
        redeem(printed[1])


@pytest.mark.parametrize("role", ["agent", "runner"])
def test_token_create_prints_only_the_token(cli, role):
    result = cli("token", "create", "--role", role, "--family", "a", "--family", "b", "--project", "shop")
    actor = authenticate(result.stdout.removesuffix("\n"))
    assert (actor.project.name, actor.role, actor.families) == ("shop", role, {"a", "b"})
    assert result.stderr == ""


def test_a_personal_token_never_outranks_its_owner(cli):
    cli("user", "add", "ada", "--role", "reviewer")
    assert "outrank" in cli("token", "create", "--role", "admin", "--user", "ada", status=1).stderr
    assert not Token.objects.exists()
    actor = authenticate(cli("token", "create", "--role", "viewer", "--user", "ada").stdout.strip())
    assert (actor.name, actor.role) == ("user:ada", "viewer")


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["frobnicate"], 2, "No such command"),
        (["user", "add", "ada"], 2, "--role"),
        (["user", "add", "ada", "--role", "agent"], 2, "--role"),
        (["user", "add", "ada lovelace", "--role", "admin"], 1, "no spaces"),
        (["user", "add", "\udcff", "--role", "admin"], 1, "letters"),
        (["user", "add", "ada", "--role", "admin", "--project", "a/b"], 1, '"/"'),
        (["user", "add", "ada", "--role", "admin", "--project", " "], 1, "empty"),
        (["user", "link"], 2, "NAME"),
        (["user", "link", "nobody"], 1, "no user named 'nobody'"),
        (["token", "create"], 2, "--role"),
        (["token", "create", "--role", "reviewer"], 2, "needs --user"),
        (["token", "create", "--role", "agent", "--user", "ada"], 2, "takes no --user"),
        (["token", "create", "--role", "admin", "--user", "nobody", "--project", "typo"], 1, "no member"),
        (["token", "create", "--role", "agent", "--family", ".."], 1, "dots"),
        (["import"], 2, "PATHS"),
        (["import", "x.jsonl", "--format", "yaml"], 2, "--format"),
        (["import", "x.jsonl", "--family", "*"], 2, "--family"),
        (["import", "no-such-file.jsonl"], 1, "No such file"),
        (["verify", "--project", "typo"], 1, "no project named 'typo'"),
        (["verify", "--project", ""], 1, "no project named ''"),
        (["serve", "--port", "70000"], 2, "--port"),
        (["serve", "--workers", "0"], 2, "--workers"),
        (["serve", "--host", "a..b"], 1, "not a host name"),
    ],
)
def test_bad_input_is_explained_on_stderr_and_leaves_nothing(cli, arguments, status, cause):
    result = cli(*arguments, status=status)
    assert cause in result.stderr
    assert result.stdout == ""
    assert not Project.objects.exists()
