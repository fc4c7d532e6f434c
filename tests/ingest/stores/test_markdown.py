import shutil

import pytest

from memoryreview.ingest.formats.stores.markdown import MAX_PASSAGE_LENGTH
from memoryreview.ingest.reader import FileReader
from memoryreview.ingest.records import Store
from memoryreview.ingest.source import Options
from tests.ingest.tables.reader import Result
from tests.ingest.test_uploads import zipped


def test_each_rule_is_an_entry_under_its_headings(store):
    result = store("CLAUDE.md")
    assert result.said("text", "applies_when", "kind") == [
        ("Run the whole suite before a release.", "Testing", "lesson"),
        ("Use the café fixture for any order.\n- It rolls back by itself.", "Testing", "lesson"),
        ("Never:\n- mock the clock\n- mock the database", "Testing › Mocks", "lesson"),
        ("1. Bump the version.\n2. Push the tag.", "Releasing", "workflow"),
        ("Then check it:\n\n```sh\n# not a heading\n\nshop --version\n```", "Releasing", "lesson"),
    ]
    assert result.entries[1].place == "CLAUDE.md, line 8"
    assert result.left_out == {
        "@ imports of other files": 1,
        "comments": 1,
        "headings with nothing under them": 1,
    }


def test_a_list_of_names_stays_together(store):
    assert store("AGENTS.md", "## Stack\n- Django 5\n- htmx\n").said("text") == [("- Django 5\n- htmx",)]


@pytest.mark.parametrize(
    "text",
    [
        "Never:\n" + "\n".join(f"- edit the generated file number {number}" for number in range(100)),
        "\n".join(f"{number}. Count the drawer of that till." for number in range(1, 100)),
        "1. Open the till.\n2. Look for:\n\nCoins that are not ours.",
        "Read [the guide].\n\n[the guide]: docs/till.md",
    ],
    ids=range(4),
)
def test_what_belongs_together_is_one_entry(store, text):
    assert store("AGENTS.md", text).said("text") == [(text,)]


def test_each_part_of_a_huge_list_repeats_its_lead_in(store):
    items = [f"- edit the generated file number {number}" for number in range(600)]
    texts = [entry.text for entry in store("AGENTS.md", "Never:\n" + "\n".join(items)).entries]
    assert {text.partition("\n")[0] for text in texts} == {"Never:"}
    assert [line for text in texts for line in text.split("\n")[1:]] == items
    assert max(map(len, texts)) <= MAX_PASSAGE_LENGTH + len("Never:\n")


def test_a_long_block_of_code_stays_whole(store):
    text = "Start from this.\n\n```\n" + "step()\n\n" * 500 + "```"
    assert store("AGENTS.md", text).said("text") == [(text,)]


def test_front_matter_is_no_rule(store):
    result = store("AGENTS.md", "---\npaths: src/**\n---\nKeep views short.\n")
    assert result.said("text", "place") == [("Keep views short.", "AGENTS.md, line 4")]
    assert result.said("applies_when") == [("For files matching `src/**`",)]
    assert result.left_out == {"blocks of front matter": 1}


def test_any_markdown_is_read_when_the_format_is_named(store):
    assert "no known format" in store("style.md", "Keep views short.\n").error
    assert store("style.md", "Keep views short.\n", "markdown").said("text") == [("Keep views short.",)]


@pytest.mark.parametrize("count", [1, 2])
def test_code_inside_tags_stays_whole(store, count):
    code = "  ```sh\n  till open\n\n  till close\n  ```"
    text = "<Tabs>\n" + "\n\n".join([code] * count) + "\n</Tabs>"
    assert store("AGENTS.md", f"## Samples\n\n{text}\n").said("text") == [(text,)]


def test_a_lead_in_goes_with_the_subsection_after_it(store):
    first = "Keep to these:\n\n### Cash\n\nCount it twice."
    result = store("AGENTS.md", f"## **Note** Tills **Note**\n\n{first}\n\nLock the drawer.\n")
    assert result.said("text", "applies_when") == [
        (first, "**Note** Tills **Note**"),
        ("Lock the drawer.", "**Note** Tills **Note** › Cash"),
    ]


def test_a_reason_stays_with_its_rule(store):
    text = "Count the cash twice.\n\n**Why:** Notes stick together."
    assert store("AGENTS.md", text).said("text", "applies_when") == [(text, "Always")]


@pytest.mark.parametrize(
    ("name", "condition"),
    [("till/AGENTS.md", "For files matching `till/**` › Cash"), (".claude/CLAUDE.md", "Cash")],
)
def test_a_file_in_a_subfolder_is_for_that_folder(tmp_path, monkeypatch, name, condition):
    (tmp_path / ".git").mkdir()
    (path := tmp_path / name).parent.mkdir()
    path.write_text("## Cash\n\nCount it twice.\n")
    monkeypatch.chdir(path.parent)
    assert Result(path.relative_to(path.parent)).said("applies_when") == [(condition,)]


@pytest.mark.parametrize("top", ["", "shop-main/"])
def test_a_folder_or_an_archive_is_the_root_outside_git(tmp_path, store, top):
    files = {"AGENTS.md": "Be brief.", "docs/agents.md": "About agents.", "till/CLAUDE.md": "Count twice."}
    expected = [("Always",), ("For files matching `till/**`",)]
    packed = zipped({top + name: text for name, text in files.items()})
    assert store("shop.zip", packed).said("applies_when") == expected
    shutil.unpack_archive(tmp_path / "shop.zip", tmp_path / "shop")
    reader = FileReader(Options("desk"), tmp_path)
    bodies = [record.body for record in reader.records(tmp_path / "shop" / top)]
    assert [(body.entries[0].applies_when,) for body in bodies if isinstance(body, Store)] == expected


def test_copilots_apply_to_is_the_condition(store):
    result = store("copilot-instructions.md", '---\napplyTo: "**/*.css,**/*.ts"\n---\nUse the theme.\n')
    assert result.said("applies_when") == [("For files matching `**/*.css`, `**/*.ts`",)]
