import pytest
from django.utils import timezone

from memoryreview.core.accounts import links
from memoryreview.core.accounts.members import get_member, remove_member, set_member
from memoryreview.core.accounts.projects import actor_for, create_project, projects_of
from memoryreview.core.accounts.tokens import create_token, revoke_token, visible_tokens
from memoryreview.lib.errors import Conflict, Forbidden, Invalid, NotFound
from memoryreview.models import Event, SignInLink, Token, User
from memoryreview.schemas.accounts import MemberIn, ProjectIn, TokenIn
from tests.world import World


def secret_of(link):
    return link.rsplit("/", 1)[1]


def add(world, name, role="viewer"):
    return set_member(MemberIn.read({"name": name, "role": role}), actor=world.operator)


def test_secrets_are_stored_nowhere(world):
    link = secret_of(links.operator_link("default-admin"))
    stored = str([list(model.objects.values()) for model in (Token, Event, SignInLink)])
    assert world.agent.token not in stored
    assert link not in stored


def test_a_revoked_token_stops_at_once(world):
    pk, seq = world.agent.actor.token_id, world.seq
    world.recall()
    for _ in range(2):
        revoke_token(pk, actor=world.admin.actor)
    world.agent.post("/recall", {"family": "refunds"}, 401)
    assert world.seq == seq + 1


def test_people_see_and_revoke_only_their_own_tokens(world):
    assert [token.user for token in visible_tokens(actor=world.reviewer.actor)] == [world.user("reviewer")]
    for pk in (world.agent.actor.token_id, "\x00"):
        with pytest.raises(NotFound):
            revoke_token(pk, actor=world.reviewer.actor)
    with pytest.raises(NotFound):
        revoke_token(world.agent.actor.token_id, actor=World("other").admin.actor)


@pytest.mark.parametrize(
    ("by", "fields", "refusal"),
    [
        ("reviewer", {"role": "agent"}, Forbidden),
        ("agent", {"role": "viewer", "user": "default-viewer"}, Forbidden),
        ("admin", {"role": "reviewer", "user": "default-reviewer"}, Forbidden),
        ("viewer", {"role": "admin", "user": "default-viewer"}, Invalid),
        ("admin", {"role": "viewer", "user": "nobody"}, Invalid),
        ("admin", {"role": "viewer"}, Invalid),
        ("admin", {"role": "agent", "user": "default-admin"}, Invalid),
        ("admin", {"role": "agent", "name": "agent-1"}, Conflict),
    ],
)
def test_a_token_that_would_outrank_or_impersonate_is_refused(world, by, fields, refusal):
    with pytest.raises(refusal):
        create_token(TokenIn.read(fields), actor=getattr(world, by).actor)


def test_a_token_never_outranks_its_owner_or_its_own_role(world):
    add(world, "default-reviewer", "viewer")
    add(world, "default-viewer", "admin")
    for caller in (world.reviewer, world.viewer):
        assert "yours is viewer" in world.decide(world.propose(), by=caller, status=403)["detail"]


def test_a_removed_members_tokens_stay_dead_if_they_return(world):
    remove_member("default-reviewer", actor=world.admin.actor)
    add(world, "default-reviewer", "reviewer")
    assert "revoked" in world.reviewer.get("/memories", 401)["detail"]


def test_a_deactivated_account_has_no_access(world):
    User.objects.filter(username="default-admin").update(is_active=False)
    assert world.admin.get("/memories", 401)["status"] == 401


@pytest.mark.parametrize(("by", "refusal"), [("admin", Conflict), ("reviewer", Forbidden)])
def test_only_another_admin_can_change_an_admins_membership(world, by, refusal):
    actor = getattr(world, by).actor
    with pytest.raises(refusal):
        set_member(MemberIn(name="default-admin", role="viewer"), actor=actor)
    with pytest.raises(refusal):
        remove_member("default-admin", actor=actor)


def test_a_member_is_found_by_the_spelling_they_were_added_under(world):
    member = add(world, "ｋｉｍ")
    assert not member.user.has_usable_password()
    assert get_member("ｋｉｍ", actor=world.operator) == member
    assert world.caller("viewer", user="ｋｉｍ").actor.name == "user:kim"
    assert links.redeem(secret_of(links.operator_link("ｋｉｍ"))) == member.user


def test_only_the_first_admin_makes_projects_and_runs_them_all(world):
    first, admin = links.redeem(secret_of(links.first_admin_link("http://localhost"))), world.user("admin")
    with pytest.raises(Forbidden):
        create_project(ProjectIn(name="new"), user=admin)
    create_project(ProjectIn(name="new"), user=first)
    with pytest.raises(Conflict):
        create_project(ProjectIn(name="new"), user=first)
    with pytest.raises(NotFound):
        actor_for(admin, "new")
    assert actor_for(first, "new").is_admin
    assert [len(projects_of(user)) for user in (first, admin)] == [2, 1]


def test_the_first_admins_link_dies_once_anyone_has_signed_in(world):
    link = links.first_admin_link("http://localhost")
    world.browser("viewer")
    assert links.first_admin_link("http://localhost") is None
    with pytest.raises(NotFound):
        links.redeem(secret_of(link))


@pytest.mark.parametrize(
    "spoil",
    [
        links.redeem,
        lambda secret: links.operator_link("default-viewer"),
        lambda secret: SignInLink.objects.update(expires_at=timezone.now()),
    ],
    ids=["used", "replaced", "expired"],
)
def test_a_link_works_once_and_not_for_ever(world, spoil):
    secret = secret_of(links.member_link("default-viewer", actor=world.admin.actor))
    spoil(secret)
    with pytest.raises(NotFound):
        links.redeem(secret)


@pytest.mark.parametrize("leaves_first", [False, True])
def test_one_projects_link_never_opens_another_project(world, leaves_first):
    secret = secret_of(links.member_link("default-viewer", actor=world.admin.actor))
    if leaves_first:
        remove_member("default-viewer", actor=world.operator)
    add(World("other"), "default-viewer", "admin")
    with pytest.raises(NotFound):
        links.redeem(secret)
    with pytest.raises(NotFound if leaves_first else Forbidden):
        links.member_link("default-viewer", actor=world.admin.actor)
