"""Other people's stores, which are not ours to commit."""

import json

import pytest

from tests.ingest.tables.reader import Result
from tests.paths import DATA

MEMORIES = DATA / "memories"

pytestmark = pytest.mark.skipif(not MEMORIES.is_dir(), reason="The public samples are not in ../shared/data.")


def test_a_claude_code_folder_comes_in_whole():
    result = Result(MEMORIES / "claude-code")
    topics = {path.name for path in (MEMORIES / "claude-code").iterdir()} - {"MEMORY.md"}
    assert {entry.path for entry in result.entries} == {*topics, None}
    assert (len(result.entries), result.left_out) == (13 + 3, {})
    assert all(entry.applies_when for entry in result.entries)


def test_ace_playbooks_come_in_whole():
    result = Result(MEMORIES / "ace")
    assert ([len(store.entries) for store in result.stores], result.left_out) == ([8, 318], {})
    lines = [
        line.strip() for path in sorted((MEMORIES / "ace").iterdir()) for line in path.read_text().split("\n")
    ]
    assert [f"[{key}] {text}" for key, text in result.said("key", "text")] == [
        line for line in lines if line.startswith("[")
    ]


def test_every_rewrite_of_a_cheatsheet_comes_in_whole(store):
    lines = (MEMORIES / "rewrites" / "cheatsheet-gpt-4o.jsonl").read_text().splitlines()
    for sheet in (json.loads(line)["text"] for line in lines):
        result = store("sheet.txt", sheet)
        assert (len(result.entries), result.left_out) == (sheet.count("<memory_item>"), {})
        assert "cut off" in store("sheet.txt", sheet[:-200]).error
