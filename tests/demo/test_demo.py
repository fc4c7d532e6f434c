import pytest
from django.apps import apps
from django.conf import settings
from django.urls import reverse

from memoryreview.core.audit.verify import verify
from memoryreview.demo import add_demo, demo_project, offer_demo, recorded_answers, remove_demo
from memoryreview.lib.errors import Conflict, NotFound
from memoryreview.models import (
    Episode,
    Family,
    LiveTrial,
    Memory,
    Project,
    Proposal,
    Replay,
    Source,
    Token,
    User,
    Version,
)
from tests.standin import StandIn
from tests.world import World

# Verdict, cases, guards, and the right answers with no memory, raw episodes, current memory and the change.
OUTCOMES = {
    "tool-desk": ("tie_cheaper", 20, 8, [0, 16, 0, 20]),
    "route-by-carrier": ("pass", 20, 6, [0, 10, 0, 20]),
    "refund-always-credit": ("fail", 15, 0, [2, 15, 15, 6]),
    "workshop-by-cover": ("inconclusive", 12, 0, [0, 7, 0, 5]),
    "gift-by-plan": ("tie_cheaper", 40, 0, [5, 40, 5, 40]),
    "invoice-by-warehouse": ("inconclusive", 10, 0, [2, 10, 2, 9]),
}


@pytest.fixture(autouse=True)
def never_removed():
    (settings.HOME / "demo-removed").unlink(missing_ok=True)


def outcome(replay):
    summary = replay.summary
    right = [summary["arms"][arm]["total"] for arm in ("none", "episodic", "current", "candidate")]
    return replay.verdict, summary["cases"], summary["guards"], right


def row_counts():
    models = apps.get_app_config("memoryreview").get_models(include_auto_created=True)
    return {model.__name__: model.objects.count() for model in models}


def test_the_verdicts_come_from_the_recording_and_all_of_it_is_used(db):
    asked = set()

    def solve(system, task, tools):
        asked.add(recorded_answers.answer_key(system, task))
        return recorded_answers.play_back(system, task)

    add_demo(solve)
    assert {
        replay.proposal.key or replay.family.name: outcome(replay) for replay in Replay.objects.all()
    } == OUTCOMES
    assert asked == set(recorded_answers.recorded_answers())
    for replay in Replay.objects.all():
        assert replay.recorded and replay.plan.method.runner_version == "SmolLM3-3B"
        assert replay.family.policy.runner == "model"


def test_the_story_holds_together(db):
    project = add_demo()
    assert verify(project).fault is None
    assert Proposal.objects.filter(state="pending").count() == 13
    assert list(LiveTrial.objects.order_by("seq").values_list("verdict", "proposal__state")) == [
        ("better", "approved"),
        ("worse", "pending"),
    ]
    assert not User.objects.exists() and not Token.objects.filter(revoked_at=None).exists()
    for source in Source.objects.exclude(quote=None):
        for part in source.quote.split("\n…\n"):
            assert any(part in turn.text for turn in source.episode.turns), part
    for source in Source.objects.exclude(version=None):
        assert source.version.actor == "system:demo"
        assert source.version.memory.family.name in ("*", source.episode.family.name)
    drifting = Version.objects.filter(memory__family__name="goodwill").order_by("number")
    served = [Episode.objects.filter(served__versions=version) for version in drifting]
    assert [episodes.filter(outcome="success").count() for episodes in served] == [3, 2, 1, 0]


def test_the_desks_lesson_is_drafted_from_its_pattern_without_the_users_model(db, monkeypatch):
    with StandIn(lambda system, messages: "Not asked.") as server:
        for name, value in server.env().items():
            monkeypatch.setenv(name, value)
        add_demo()
    (pattern,) = Family.objects.get(name="tool-desk").patterns.all()
    assert (pattern.tool, pattern.episodes) == ("track_order", 36)
    assert "`ORD-NNN`" in pattern.proposals.get().current.text
    assert server.requests == []


def test_the_first_admin_lands_on_it_and_its_pages_open(db, client):
    World()
    add_demo()
    client.force_login(User.objects.create_user("first", is_superuser=True))
    assert client.get("/").url == "/p/demo/overview"
    pages = [
        *(("proposal", proposal.pk) for proposal in Proposal.objects.all()),
        *(("memory", memory.pk) for memory in Memory.objects.all()),
        *(("family", family.name) for family in Family.objects.all()),
    ]
    for name, key in pages:
        assert client.get(reverse(name, args=["demo", key])).status_code == 200
    for replay in Replay.objects.all():
        assert "SmolLM3-3B" in client.get(reverse("proposal", args=["demo", replay.proposal_id])).text


def test_a_missing_answer_leaves_nothing_behind(db, monkeypatch):
    before = row_counts()
    monkeypatch.delitem(recorded_answers.recorded_answers(), min(recorded_answers.recorded_answers()))
    with pytest.raises(NotFound, match="no recorded answer"):
        add_demo()
    assert row_counts() == before


@pytest.mark.django_db(transaction=True)
def test_it_comes_and_goes_without_touching_a_project_named_demo():
    own = World("demo")
    own.memory()
    before = row_counts()
    assert not remove_demo()
    assert offer_demo().name == "demo-2"
    assert offer_demo() is None
    with pytest.raises(Conflict, match="already there"):
        add_demo()
    assert remove_demo()
    assert row_counts() == before and own.fault() is None
    assert offer_demo() is None and demo_project() is None


def test_the_commands_add_and_remove_it_even_after_a_removal(cli):
    (settings.HOME / "demo-removed").touch()
    assert "Added the demo" in cli("demo", "add").stdout
    assert "already there" in cli("demo", "add").stdout
    assert "Removed the demo" in cli("demo", "remove").stdout
    assert "no demo" in cli("demo", "remove").stdout
    assert not Project.objects.exists()


@pytest.mark.process
def test_serve_loads_it_once_and_it_stays_removed(installation):
    with installation.serving("--demo") as server:
        assert "Added the demo" in server.stderr
        server.sign_in()
    assert "Removed the demo" in installation.run("demo", "remove").stdout
    with installation.serving("--demo") as server:
        assert "demo" not in server.stderr.replace(str(installation.home), "")
    assert installation.query("SELECT name FROM memoryreview_project") == [("default",)]


def test_only_an_admin_of_the_demo_removes_it_on_the_page(db):
    other = World()
    demo = World(add_demo().name)
    assert other.browser("admin").post("/p/default/settings/demo").status_code == 404
    assert other.browser("admin").post("/p/demo/settings/demo").status_code == 404
    assert demo.browser("reviewer").post("/p/demo/settings/demo").status_code == 403
    assert "The demo is removed" in demo.browser("admin").post("/p/demo/settings/demo", follow=True).text
    assert demo_project() is None
