"""What each earlier release stored still opens, and what it answered still holds. See freeze.py."""

import json
import zipfile
from pathlib import Path

import pytest

from memoryreview.models import DailyCount, Episode
from memoryreview.ops import archive
from memoryreview.review import outcomes
from tests.ops.installation import Installation
from tests.world import Caller

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/transcript.json"))
# A receipt is signed with the server's key, and a later release may find more in a waiting proposal.
MAY_DIFFER = ("receipt", "findings", "risk", "detail")

each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


def differences(old, new, *, exact, place=""):
    """A later answer may have more fields. Without `exact`, only the types must be the same."""
    if type(old) is not type(new):
        yield place
    elif isinstance(old, dict):
        for name, value in old.items():
            same = exact and name not in MAY_DIFFER
            yield from differences(value, new.get(name, ...), exact=same, place=f"{place}.{name}")
    elif isinstance(old, list) and (not exact or len(old) == len(new)):
        for before, now in zip(old, new, strict=False):
            yield from differences(before, now, exact=exact, place=place)
    elif exact and old != new:
        yield place


def play(release, send):
    transcript = json.loads((release / "transcript.json").read_text("utf-8"))
    for part in ("reads", "writes"):
        for call in transcript[part]:
            response = send(transcript["tokens"][call["as"]], *call["request"])
            found = list(differences(call["answer"], response.json(), exact=part == "reads"))
            assert (response.status_code, found) == (call["status"], []), call["request"]


def test_a_lost_or_changed_field_is_noticed():
    old = {"kept": 1, "lost": None, "changed": "a", "items": [{"n": 1}], "shorter": [1, 2]}
    new = {"kept": 1, "added": 2, "changed": "b", "items": [{"n": "1"}], "shorter": [1]}
    assert list(differences(old, new, exact=True)) == [".lost", ".changed", ".items.n", ".shorter"]
    assert RELEASES


@each_release
@pytest.mark.django_db(transaction=True)
def test_its_backup_restores(release):
    archive.restore(release / "backup.zip")
    play(release, lambda token, *request: Caller(token).send(*request))
    runs = Episode.objects.filter(origin=None)
    counted = outcomes.totals(DailyCount.objects.all())
    assert (counted.episodes, counted.failures) == (
        runs.count(),
        runs.filter(latest_outcome="failure").count(),
    )


@each_release
def test_its_data_folder_opens(release, tmp_path):
    installation = Installation(tmp_path)
    with zipfile.ZipFile(release / "home.zip") as home:
        home.extractall(installation.home)

    def send(token, method, path, body):
        return server.request(
            method, f"/api/v1{path}", json=body, headers={"Authorization": f"Bearer {token}"}
        )

    with installation.serving("--only", "web") as server:
        play(release, send)
    assert "default: OK." in installation.run("verify").stdout
