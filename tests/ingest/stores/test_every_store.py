"""What holds for all of the formats."""

import json

import pytest

from memoryreview.ingest.formats import FORMATS, stores
from tests.ingest.stores.samples import FILES, MEMORIES, STATEMENTS
from tests.ingest.tables.reader import Result


def test_every_format_has_a_sample():
    assert {format for format, _ in FILES.values()} == {each.name for each in stores.FORMATS}


@pytest.mark.parametrize("name", FILES)
def test_it_is_recognised_and_claims_no_confidence(store, name):
    result = store(name)
    assert result.titles == [FORMATS[FILES[name][0]].title]
    assert {(entry.place.startswith(name), entry.confidence) for entry in result.entries} == {(True, None)}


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
        "report.json": json.dumps({"summary": "Fine.", "history": [], "blocks": []}),
    }
    for name, text in strays.items():
        (tmp_path / name).write_text(text)
    result = Result(tmp_path)
    assert (result.titles, result.left_out.total()) == ([], len(strays))
