import pytest

from memoryreview.lib.encryption import decrypt
from memoryreview.models import Destination, Event
from tests.world import World

PAGE = "/p/default/settings/notices"
FORM = {"kind": "webhook", "address": "https://hooks.test/s3cret-path", "topics": ["new", "overdue"]}


@pytest.fixture
def admin(world):
    return world.browser("admin")


def test_the_secret_is_shown_once_and_the_path_never(admin):
    first, later = admin.post(PAGE, FORM).text, admin.get(PAGE).text
    secret = decrypt(Destination.objects.get().secret)
    assert secret in first
    assert "hooks.test" in later
    assert secret not in later
    assert "s3cret-path" not in first + later


def test_adding_and_removing_are_logged_without_the_address(admin):
    admin.post(PAGE, FORM)
    admin.post(PAGE, {"remove": Destination.objects.get().pk})
    events = Event.objects.filter(action__startswith="notice.").order_by("seq")
    assert [(event.action, "hooks.test" in event.body) for event in events] == [
        ("notice.added", False),
        ("notice.removed", False),
    ]
    assert not Destination.objects.exists()
    assert "stopped sending notices to" in admin.get("/p/default/audit").text


def test_the_outcome_of_a_test_stays_on_the_page(admin, receiver):
    admin.post(PAGE, FORM | {"address": receiver.url})
    receiver.answers = [403]
    for shown, hidden in (("refused the notice (403)", "last delivered"), ("last delivered", "(403)")):
        admin.post(PAGE, {"test": Destination.objects.get().pk}, follow=True)
        page = admin.get(PAGE).text
        assert shown in page
        assert hidden not in page


@pytest.mark.parametrize(
    "wrong",
    [
        *({"address": url} for url in ("", "hooks.test", "ftp://hooks.test", "https://", "https://[x")),
        *({"address": f"https://{rest}"} for rest in ("a:b@hooks.test", "hooks.test:99999", "a\x00b", "a b")),
        *({"kind": "email", "address": to} for to in ("ada", "a@b.test,c@d.test", "a@b.test\nBcc: c@d.test")),
        *({"overdue_days": days} for days in ("0", "x", "9" * 30)),
        {"topics": []},
    ],
    ids=str,
)
def test_a_destination_that_cannot_work_is_refused(admin, wrong):
    assert admin.post(PAGE, FORM | wrong).status_code == 422
    assert not Destination.objects.exists()


def test_sending_the_form_twice_adds_one_destination(admin):
    assert [admin.post(PAGE, FORM).status_code for _ in range(2)] == [200, 409]


@pytest.mark.parametrize("action", ["test", "remove"])
def test_another_projects_destination_is_not_found(admin, action):
    admin.post(PAGE, FORM)
    outsider = World("other").browser("admin")
    response = outsider.post("/p/other/settings/notices", {action: Destination.objects.get().pk})
    assert response.status_code == 404
    assert "hooks.test" not in response.text


def test_the_page_says_when_email_is_not_set_up(admin, settings):
    assert "E-mail is not set up" in admin.get(PAGE).text
    settings.EMAIL_URL, settings.EMAIL_FROM = "smtp://mail.test", "memory@example.com"
    assert "E-mail is not set up" not in admin.get(PAGE).text


def test_two_channels_on_one_host_can_be_told_apart(admin):
    for end in ("aaaa", "bbbb"):
        admin.post(PAGE, FORM | {"kind": "slack", "address": f"https://hooks.test/{'s3cret' * 6}{end}"})
    assert sorted(row.label for row in Destination.objects.all()) == ["hooks.test/…aaaa", "hooks.test/…bbbb"]


def test_a_reviewer_can_neither_see_nor_add_destinations(world):
    reviewer = world.browser("reviewer")
    assert [reviewer.get(PAGE).status_code, reviewer.post(PAGE, FORM).status_code] == [403, 403]
    assert PAGE not in reviewer.get("/p/default/settings").text
