import json

import pytest

from memoryreview.models import Episode
from tests.world import World


@pytest.fixture
def stocked(world):
    keyed = world.episode(key="run-1", task="Zoë 周末")
    world.agent.post(f"/episodes/{keyed['id']}/feedback", {"outcome": "failure"})
    world.memory(
        "Kept.\n# Not a heading",
        sources=[{"episode": "run-1", "quote": "周末"}, world.episode()["id"]],
        not_when="In store.",
    )
    world.decide(
        world.agent.post(
            "/claims",
            {
                "family": "shop",
                "subject": "kim",
                "text": "Hers.",
                "applies_when": "Always.",
                "confidence": 0.5,
            },
        )
    )
    world.act(world.memory("Retired."), "retire")
    world.propose("Waiting.")
    world.admin.post("/erasures", {"episode": world.episode()["id"]})
    world.cases(2)
    return world


def moved(cli, tmp_path, *options):
    other = World("other")
    cli("export", tmp_path / "out.jsonl", *options)
    counts = json.loads(cli("import", tmp_path / "out.jsonl", "--project", "other", "--json").stdout)
    return other, (counts["episodes"], counts["proposals"], counts["cases"])


def test_memory_arrives_elsewhere_as_waiting_proposals_with_their_episodes(cli, stocked, tmp_path):
    other, counts = moved(cli, tmp_path)
    assert counts == (3, 2, 0) and other.served() == []
    assert other.viewer.get("/episodes", key="run-1")["items"][0]["outcome"] == "failure"
    for proposal in other.viewer.get("/proposals")["items"]:
        other.decide(proposal)
    assert other.recall()["prompt"] == stocked.recall()["prompt"] != ""
    assert [(each["subject"], each["origin"]) for each in other.viewer.get("/memories")["items"]] == [
        (None, None),
        ("kim", "claim"),
    ]


def test_episodes_and_cases(cli, stocked, tmp_path):
    assert moved(cli, tmp_path, "--what", "episodes")[1] == (5, 0, 2)


def test_markdown_a_folder_and_the_page(cli, stocked, tmp_path):
    text = cli("export", "--format", "markdown").stdout
    assert "> # Not a heading" in text and "**Not when:** In store." in text and "Retired." not in text
    cli("export", tmp_path / "m", "--format", "folder", "--family", "shop")
    assert [path.name for path in (tmp_path / "m").iterdir()] == ["MEMORY.md"]
    assert (
        "not empty"
        in cli("export", tmp_path / "m", "--format", "folder", "--family", "refunds", status=1).stderr
    )
    cli("export", tmp_path / "n", "--format", "folder", "--family", "shop", "--subject", "kim")
    assert "Hers." in (tmp_path / "n" / "MEMORY.md").read_text()
    download = stocked.browser("viewer").get("/p/default/export.jsonl")
    assert b"".join(download.streaming_content).decode() == cli("export").stdout


@pytest.mark.parametrize("options", [("--family", "nope"), ("--project", "nope")])
def test_an_unknown_name_is_an_error_and_writes_nothing(cli, world, tmp_path, options):
    assert "nope" in cli("export", tmp_path / "out", *options, status=1).stderr and not list(
        tmp_path.iterdir()
    )


def test_a_later_export_adds_what_is_new_and_nothing_twice(cli, stocked, tmp_path):
    other, _ = moved(cli, tmp_path)
    (run,) = stocked.viewer.ids("/episodes", key="run-1")
    stocked.agent.post(f"/episodes/{run}/feedback", {"outcome": "success", "feedback": "It came right."})
    stocked.memory("Ask for the order number first.")
    cli("export", tmp_path / "later.jsonl")
    for new in (1, 0):
        counts = json.loads(cli("import", tmp_path / "later.jsonl", "--project", "other", "--json").stdout)
        assert (counts["episodes"], counts["proposals"]) == (new, new)
    episode = Episode.objects.get(project=other.project, key="run-1")
    assert [row.outcome for row in episode.later_feedback.all()] == ["success", "failure"]
    assert episode.latest_outcome == "success"


def imported(cli, tmp_path, source, target, *options):
    cli("export", tmp_path / "trip.jsonl", "--project", source.project.name, *options)
    return json.loads(
        cli("import", tmp_path / "trip.jsonl", "--project", target.project.name, "--json").stdout
    )


def waiting(world):
    return world.viewer.get("/proposals", state="pending")["items"]


def test_a_projects_own_export_adds_nothing(cli, stocked, tmp_path):
    stocked.episode(receipt=stocked.recall()["receipt"], occurred_at="2026-03-01T09:30:00+02:00")
    counts = imported(cli, tmp_path, stocked, stocked, "--what", "all")
    assert [counts[name] for name in ("episodes", "proposals", "cases", "skipped")] == [0, 0, 0, 10]


def test_an_edit_arrives_as_an_update_in_either_direction(cli, world, tmp_path):
    first, other = world.memory("Use a voucher.", not_when="In store."), World("other")
    imported(cli, tmp_path, world, other)
    copy = other.decide(*waiting(other))["memory"]
    world.edit(first, text="Use a gift card.", not_when=None)
    assert imported(cli, tmp_path, other, world)["proposals"] == 0
    assert [imported(cli, tmp_path, world, other)["proposals"] for _ in range(2)] == [1, 0]
    assert other.decide(*waiting(other))["memory"] == copy
    assert (other.read(copy)["text"], other.read(copy)["not_when"]) == ("Use a gift card.", None)
    other.edit(other.read(copy), text="Use cash.")
    counts = imported(cli, tmp_path, other, world)
    assert (counts["episodes"], counts["proposals"]) == (0, 1)
    assert world.decide(*waiting(world))["memory"] == first["id"]
    assert imported(cli, tmp_path, world, other)["proposals"] == 0


def test_a_later_version_replaces_one_that_still_waits(cli, world, tmp_path):
    first, other = world.memory("Use a voucher."), World("other")
    imported(cli, tmp_path, world, other)
    world.edit(first, text="Use a gift card.")
    assert imported(cli, tmp_path, world, other)["withdrawn"] == 1
    assert [each["text"] for each in waiting(other)] == ["Use a gift card."]


def test_a_link_is_written_through(cli, stocked, tmp_path):
    (link := tmp_path / "link").symlink_to(tmp_path / "real")
    cli("export", link)
    assert link.is_symlink() and "run-1" in (tmp_path / "real").read_text()
