import json
import tomllib

import pytest

from tests.client.typescript.node import PACKAGE
from tests.paths import ROOT

pytestmark = [pytest.mark.process, pytest.mark.xdist_group("typescript")]


def test_the_types_are_up_to_date(project, live_server):
    project.run("node", PACKAGE / "scripts/types.js", "schema.ts", MEMORYREVIEW_URL=live_server.url)
    assert (project.folder / "schema.ts").read_text() == (PACKAGE / "src/schema.ts").read_text(), (
        "Out of date. Start a server, set MEMORYREVIEW_URL, and run `npm run types` in clients/typescript."
    )


def test_a_program_that_uses_it_keeps_its_types(project):
    options = ("--noEmit", "--strict", "--skipLibCheck", "--module", "nodenext", "--target", "es2022")
    assert project.run("node", PACKAGE / "node_modules/typescript/bin/tsc", *options, "usage.ts") == ""


def test_it_needs_no_other_package_and_has_the_servers_version(project):
    installed = project.folder / "node_modules/memoryreview-client"
    manifest = json.loads((installed / "package.json").read_text())
    assert "dependencies" not in manifest
    assert not [path for path in installed.rglob("*.js") if 'from "ai"' in path.read_text()]
    assert manifest["version"] == tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert '"resolved"' not in (PACKAGE / "package-lock.json").read_text()


def test_timeouts_retries_and_errors(project):
    assert "# fail 0" in project.run("node", "--test-reporter=tap", "wire.test.js")


def test_the_whole_loop_stores_nothing_twice_though_answers_are_lost(play, world):
    world.memory()
    seen = play("client")
    assert "Refund as a voucher." in seen["prompt"] and "Likes tea." in seen["prompt"]
    assert (seen["ended"], seen["family"]) == (["Likes tea."], "refunds")

    recorded, thrown, helped, _source = world.viewer.get("/episodes")["items"]
    assert (helped["id"], helped["outcome"], helped["score"]) == (seen["id"], "success", 1)
    assert (helped["subject"], helped["session"]) == ("kim", "s")
    assert helped["messages"] == [{"role": "assistant", "content": "Done."}]
    assert world.viewer.get(f"/episodes/{helped['id']}/memory")["inferred"] is False
    assert (thrown["outcome"], thrown["metadata"]) == ("unknown", {"error": "SyntaxError"})
    assert recorded["metadata"] == {"cents": "5"}

    pending = world.viewer.get("/proposals", state="pending")["items"]
    assert sorted((each["text"], each["family"]) for each in pending) == [
        ("Ask for the receipt.", "refunds"),
        ("Is vegan.", "*"),
        ("Likes tea.", "refunds"),
    ]
