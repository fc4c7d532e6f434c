"""What holds for all of the formats."""

import json

import pytest

from memoryreview.ingest.formats import FORMATS, stores
from memoryreview.ingest.source import ImportSource
from tests.ingest.stores.samples import FILES, GRAPH, MEMORIES, STATEMENTS
from tests.ingest.tables.reader import Result


def test_every_format_has_a_sample():
    assert {format for format, _ in FILES.values()} == {each.name for each in stores.FORMATS}


@pytest.mark.parametrize("name", FILES)
def test_it_is_recognised_and_claims_no_confidence(store, name):
    result = store(name)
    assert result.titles == [FORMATS[FILES[name][0]].title]
    assert {(entry.place.startswith(name), entry.confidence) for entry in result.entries} == {(True, None)}


@pytest.mark.parametrize("name", FILES)
def test_no_other_store_claims_it(tmp_path, name):
    (path := tmp_path / name).write_text(FILES[name][1])
    assert [each.name for each in stores.FORMATS if each.recognises(ImportSource(path, name))] == [
        FILES[name][0]
    ]


@pytest.mark.parametrize(
    ("name", "content", "is_whole"),
    [
        ("all.json", {"results": MEMORIES}, False),
        ("all.json", {"count": 2, "results": MEMORIES}, True),
        ("all.json", [{"count": 1, "results": [each]} for each in MEMORIES], True),
        ("all.json", [{"count": 1, "results": MEMORIES[:1]}, {"results": MEMORIES[1:]}], False),
        ("all.json", [{"count": 2, "results": MEMORIES[:1]}] * 2, False),
        ("memory.jsonl", None, True),
        ("graph.json", {"entities": GRAPH[:2], "relations": GRAPH[3:]}, False),
        ("state.json", None, True),
        ("state.json", {"global_memory": {"notes": ["Likes tea."]}}, False),
        ("log.md", None, False),
    ],
)
def test_a_copy_that_may_be_partial_says_so_unless_the_user_vouches_for_it(store, name, content, is_whole):
    content = content and json.dumps(content)
    (copy,), (vouched,) = store(name, content).stores, store(name, content, whole=True).stores
    assert (copy.whole, "--whole" not in (copy.note or "")) == (is_whole, is_whole)
    assert (vouched.whole, vouched.note) == (True, None)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", FILES)
def test_a_copy_saved_on_windows_reads_the_same(store, name, encoding):
    assert store(name, FILES[name][1].replace("\n", "\r\n").encode(encoding)).entries == store(name).entries


def test_the_western_code_page_is_read(store):
    assert store("summary.txt", STATEMENTS.encode("cp1252")).entries == store("summary.txt").entries


@pytest.mark.parametrize(
    ("name", "last_words"),
    [
        ("CLAUDE.md", "shop --ver"),
        ("vouchers.md", "description: Ref"),
        ("playbook.txt", "helpful=0 harm"),
        ("playbook.txt", "[code-000"),
        ("playbook.txt", "is closed: off"),
        ("playbook.txt", "orders = li"),
        ("sheet.txt", "Check the"),
        ("sheet.txt", "Count: 2\n"),
        ("log.md", "sent the receipt\n"),
        ("shop.txt", "prints it.\n"),
        ("shop.txt", "[button] Pri"),
        ("site.txt", "footer.\n</think>\n"),
        ("site.txt", "click('9"),
        ("summary.txt", "Waiting DOES"),
        *((name, "},") for name in ("all.json", "first.json", "second.json", "state.json")),
        ("memory.jsonl", "Prefers"),
        ("run.json", '"finalScore": 40,'),
    ],
)
def test_a_file_that_is_cut_off_is_refused(store, name, last_words):
    format, text = FILES[name]
    result = store(name, text[: text.index(last_words) + len(last_words)], format)
    assert "cut off" in result.error
    assert result.stores == []


def test_a_last_entry_with_no_full_stop_is_taken_once_its_line_ends(store):
    assert store("summary.txt", f"{STATEMENTS}4. Smiling may contribute\n").entries[-1].kind == "hypothesis"


@pytest.mark.parametrize("format", stores.FORMATS, ids=lambda each: each.name)
@pytest.mark.parametrize("content", ["", " \n", b"\x89PNG\r\n\x1a\n\0\0\xff"])
def test_an_empty_or_binary_file_is_never_a_copy_of_a_store(store, format, content):
    result = store("a", content, format.name)
    assert result.stores == []
    assert result.errors or result.left_out


def test_one_bad_entry_keeps_the_whole_store_out(store):
    result = store("all.json", json.dumps([MEMORIES[0], {"id": "m", "memory": "x" * 200_000}]))
    assert "record 2: text: This is larger" in result.error
    assert result.stores == []


def test_there_is_a_store_for_each_family(store):
    records = [MEMORIES[0] | {"metadata": {"team": "sales"}}, MEMORIES[1]]
    found = store("all.json", json.dumps(records), family_from="team").stores
    assert [(each.family, len(each.entries)) for each in found] == [("sales", 1), ("desk", 1)]


def test_the_given_subject_serves_only_entries_that_name_none(store):
    assert store("all.json", subject="sam").said("subject") == [("kim",), ("lee",)]
    assert set(store("log.md", subject="sam").said("subject")) == {("sam",)}


def test_other_files_in_a_folder_are_not_claimed(tmp_path):
    strays = {
        "README.md": FILES["playbook.txt"][1],
        "LICENSE.txt": "1. Notices should be necessary to copy it.\n",
        "todo.md": "## Release\nDate: Monday\n- ✅ Tag it\n1. Build\n2. Upload\n",
        "fixed.txt": "## 1.2\n[SHOP-12] Fix the build.\n",
        "memory.md": "How the cache uses memory.\n",
        "post.md": "---\ntitle: Hello\ntype: post\n---\nHello.\n",
        "search.json": json.dumps({"results": [{"id": 1, "memory": 4096}]}),
        "runs.txt": "[exp-005] Kept the shorter prompt.\n",
        "guide.md": f"A playbook looks like this:\n\n````\n{FILES['playbook.txt'][1]}````\n",
        "tags.md": "Wrap each tip in <memory_item>.\n",
        "status.md": "Date: Monday\n- 🔴 The build is broken.\n",
        "find_order.md": "# find_order\n- Returns {id}.\n",
        "law.txt": "Scope\n§\nTerms\n",
        "skill.md": "How to write a skill.\n",
        "route.md": "---\ntitle: Orders\npaths: /orders\n---\nHello.\n",
        "logo.af": "Not JSON.",
        "agno.json": json.dumps([{"memory_id": "a", "memory": "Likes tea", "user_id": "kim"}]),
        "hosts.json": json.dumps([{"id": "a", "memory": "4 GB"}]),
        "gpu.json": json.dumps({"global_memory": {"bytes": 8}}),
        "board.json": json.dumps({"agents": [], "blocks": [{"x": 1}]}),
        "scene.json": json.dumps({"entities": [{"type": "entity", "name": "tree"}], "relations": []}),
        "report.json": json.dumps({"summary": "Fine.", "history": [], "blocks": []}),
    }
    for name, text in strays.items():
        (tmp_path / name).write_text(text)
    result = Result(tmp_path)
    assert (result.titles, result.left_out.total()) == ([], len(strays))
