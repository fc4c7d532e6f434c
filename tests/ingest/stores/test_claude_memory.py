import pytest

from memoryreview.client import memory_folder
from tests.ingest.stores.samples import TOPIC
from tests.ingest.tables.reader import Result

INDEX = """\
# Memory index

## Feedback
- [Vouchers](vouchers.md) — how to refund
- [Old notes](old%20notes.md) — When the till jams

## Hours
- The shop closes at five.
"""
FILES = ["old notes.md", "unlisted.md", "vouchers.md"]


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "memory").mkdir()
    (folder / "MEMORY.md").write_text(INDEX)
    (folder / "vouchers.md").write_text(TOPIC)
    (folder / "old notes.md").write_text("Turn the key twice.\n")
    (folder / "unlisted.md").write_text("---\nname: Kim\nmetadata:\n  type: user\n---\nPrefers tea.\n")
    (folder / "README.md").write_text("This folder is Claude's.\n")
    return folder


def test_topics_and_the_indexs_own_notes_come_in(folder):
    result = Result(folder)
    assert result.said("text", "applies_when", "kind") == [
        ("Turn the key twice.", "When the till jams", "lesson"),
        ("# Kim\n\nPrefers tea.", None, "preference"),
        (
            "Refund as a café voucher.\n\n**Why:** Cards are charged a fee.",
            "When the order came through the web shop.",
            "lesson",
        ),
        ("The shop closes at five.", "Hours", "lesson"),
    ]
    assert result.said("key", "path") == [*((name, name) for name in FILES), (None, None)]
    assert result.said("place", "rationale")[2] == ("memory/vouchers.md", "Cards are charged a fee.")
    assert result.left_out == {"files in a memory folder that are not memories": 1}


def test_the_index_stands_for_its_folder(folder):
    assert Result(folder / "MEMORY.md").said("key", "text") == Result(folder).said("key", "text")


def test_one_topic_file_is_not_a_later_copy_of_its_folder(folder):
    (alone,), (together,) = Result(folder / "vouchers.md").stores, Result(folder).stores
    assert [entry.key for entry in alone.entries] == ["vouchers.md"]
    assert alone.format != together.format


def test_an_index_without_its_folder_is_refused(store):
    assert "whole folder" in store("MEMORY.md", INDEX).error


def test_a_pointer_to_a_deleted_topic_is_counted(folder):
    (folder / "vouchers.md").unlink()
    assert Result(folder).left_out["index lines whose file is missing"] == 1


@pytest.mark.parametrize(
    ("name", "text"), [("vouchers.md", ""), ("vouchers.md", TOPIC[:30]), ("MEMORY.md", INDEX + "- [Tips](ti")]
)
def test_one_file_that_is_cut_off_refuses_the_folder(folder, name, text):
    (folder / name).write_text(text)
    error = Result(folder).error
    assert "cut off" in error and name in error


def test_nothing_outside_the_folder_is_read(folder):
    (outside := folder.parent / "outside.md").write_text("Private.\n")
    (folder / "link.md").symlink_to(outside)
    (folder / "MEMORY.md").write_text(f"{INDEX}- [a](../outside.md)\n- [b]({outside})\n- [c](link.md)\n")
    assert [text for (text,) in Result(folder).said("text") if "Private" in text] == []


def test_a_folder_that_is_mostly_something_else_is_walked(tmp_path):
    (tmp_path / "MEMORY.md").write_text("The shop closes at five.\n")
    (tmp_path / "runs.csv").write_text("task,outcome\nt,pass\n")
    assert [type(body).__name__ for body in Result(tmp_path).sound] == ["Store", "EpisodeIn"]


def test_a_folder_that_we_wrote_reads_back(tmp_path):
    written = [
        memory_folder.FolderEntry(str(n), f"Rule {n}.", applies_when="Always.", not_when="No.")
        for n in range(210)
    ]
    for name, text in memory_folder.render(written).items():
        (tmp_path / name).write_text(text)
    said = Result(tmp_path).said("text", "applies_when", "not_when")
    assert sorted(said) == sorted((each.text, "Always.", "No.") for each in written)


@pytest.mark.parametrize("missing", ["vouchers.md", "MEMORY.md"])
def test_a_folder_that_lacks_a_file_may_be_partial(folder, missing):
    assert Result(folder).stores[0].whole
    (folder / missing).unlink()
    assert not Result(folder, "claude-memory").stores[0].whole


def test_a_topic_is_written_back_with_its_whole_title_and_its_reason(folder):
    title, hook = (
        "Refund every order from the web shop as a voucher, and never to a card",
        "When " + "so " * 60,
    )
    (folder / "vouchers.md").write_text(TOPIC.replace("Vouchers", title))
    (folder / "MEMORY.md").write_text(INDEX.replace("When the till jams", hook))
    said = Result(folder).said("text", "applies_when", "path")
    files = memory_folder.render(
        [memory_folder.FolderEntry("m", text, applies_when=when, path=path) for text, when, path in said]
    )
    assert f"name: {title}\n" in files["vouchers.md"] and "**Why:** Cards are" in files["vouchers.md"]
    assert f"- [{title}](vouchers.md)" in files["MEMORY.md"]
    assert f"- [old notes](old-notes.md) — when: {hook.strip()}\n" in files["MEMORY.md"]
