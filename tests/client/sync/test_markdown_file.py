import re

import pytest

from tests.adapters.helpers import waiting
from tests.client.sync.helpers import approve, change, import_and_approve, queue

BEGIN, END = "<!-- memoryreview:begin refunds -->", "<!-- memoryreview:end refunds -->"
GUIDE = """\
Read this before you open the shop.

# Shop

## Tills

- Count the cash twice a day.
  - Notes first.
  - Then coins.
- Lock the drawer when you leave.

Never:
- share a key
- skip the count

### Cards

Ask for a signature above fifty.

**Why:** The bank refunds nothing without one.

## Closing

1. Print the report.
2. Send it:

   ```sh
   # not a heading

   till send
   ```
"""


@pytest.fixture
def file(tmp_path):
    return tmp_path / "AGENTS.md"


def visible(file):
    return re.sub(r"(?m)^<!-- memoryreview:.*\n", "", file.read_text()).strip() + "\n"


def test_it_writes_served_text_and_nothing_else(sync, world, file):
    world.act(world.memory("Offer a voucher.", not_when="In store."), "downgrade", to="tentative")
    brief = world.memory("Be brief.", applies_when="Always")
    world.act(world.memory("Reverted."), "revert")
    world.admin.post("/erasures", {"memory": world.memory("Erased.")["id"]})
    world.act(world.memory("Only its episodes."), "downgrade", to="episodes")
    world.memory("Hers.", subject="kim")
    world.propose("Waiting.")
    world.reviewer.post(f"/proposals/{world.propose('On trial.')['id']}/trial", {"revision": 1, "share": 0.5})
    assert "is missing" in sync("--check", to=file, status=1) and not file.exists()
    assert sync(to=file) == "Memories: 2. Proposed: 0.\n"
    assert visible(file) == (
        "## Reviewed memory\n\n"
        "- Offer a voucher.\n"
        "  Applies when: The order came from the web shop.\n"
        "  Not when: In store.\n"
        "  This is unverified. Check it before you rely on it.\n"
        "- Be brief.\n"
    )
    written = file.stat().st_mtime_ns
    brief = world.edit(brief, confidence=0.3)
    assert "Up to date" in sync("--check", to=file) and sync(to=file)
    world.edit(brief, text="Be short.")
    assert "out of date" in sync("--check", to=file, status=1) and file.stat().st_mtime_ns == written


def test_every_other_byte_stays(sync, world, file):
    memory = world.memory("One.")
    quoted = f"```\n{BEGIN}\n{END}\n```\n"
    conflict = "<<<<<<< HEAD\nMine\n=======\nYours\n>>>>>>> other\n"
    for number, own in enumerate(["\ufeff# Café\r\n\r\nNo end", quoted, conflict, "\ufeff"]):
        file.write_bytes(own.encode())
        file.chmod(0o664)
        sync(to=file)
        file.write_bytes(file.read_bytes() + b"After  ")
        memory = world.edit(memory, text=f"Take {number}.")
        sync(to=file)
        text = file.read_bytes().decode()
        assert text.startswith(own) and text.endswith("After  ") and text.count("Take") == 1
        assert f"Take {number}." in text and text.count("\r\n") in (0, text.count("\n"))
        assert file.stat().st_mode & 0o777 == 0o664
    assert not waiting(world) and list(file.parent.iterdir()) == [file]


def test_two_families_share_a_file_behind_a_link(sync, world, file):
    (link := file.with_name("CLAUDE.md")).symlink_to(file.name)
    world.memory(f"Quote this:\n{END}\n<<<<<<< HEAD\n```\nopen", path="AGENTS.md#1-h", applies_when="Always")
    world.memory("Two.", "a --> b")
    for _ in range(2):
        sync(to=link), sync(to=file, family="a --> b")
    assert link.is_symlink() and file.read_text().count("Two.") == 1 and not waiting(world)
    change(file, "Quote this", "Quote that")
    sync(to=link)
    assert queue(world) == [("update", f"Quote that:\n{END}\n<<<<<<< HEAD\n```\nopen\n```")]


def test_an_unclear_file_is_refused_and_left(sync, world, file):
    world.memory()
    for data, cause in [
        (f"{BEGIN}\n<<<<<<< HEAD\nA\n=======\nB\n>>>>>>> x\n{END}\n".encode(), "merge conflict on line 2"),
        (f"<<<<<<< HEAD\n{BEGIN}\n{END}\n=======\n>>>>>>> x\n".encode(), "merge conflict on line 1"),
        (f"{BEGIN}\nMine.\n".encode(), "has no end"),
        (f"{BEGIN}\n{END}\n".encode() * 2, "line 3 is out of place"),
        (b"~~~\nopen\n", "End it with ~~~"),
        ("Café".encode("utf-16"), "UTF-8"),
    ]:
        file.write_bytes(data)
        assert cause in sync(to=file, status=1) and file.read_bytes() == data
    (link := file.with_name("CLAUDE.md")).symlink_to("profile")
    assert "not a Markdown file" in sync(to=link, status=1)
    assert "--subject" in sync("--subject", "kim", to=file, status=2)


def test_an_older_state_proposes_nothing_and_an_edit_to_it_only_itself(sync, world, file):
    moved, gone, _ = [world.memory(text) for text in ("Refund within a week.", "A secret.", "Smile.")]
    sync(to=file)
    old = file.read_text()
    world.edit(moved, text="Refund within a month.")
    world.admin.post("/erasures", {"memory": gone["id"]})
    world.memory("Newer.")
    sync(to=file)
    new = file.read_text()
    file.write_text(old)
    sync(to=file)
    assert file.read_text() == new and not waiting(world)
    for token in (world.agent.token, world.caller("agent").token):
        file.write_text(old.replace("a week", "a day"))
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("MEMORYREVIEW_TOKEN", token)
            sync(to=file)
        assert [(each["text"], each["stale"]) for each in waiting(world)] == [("Refund within a day.", True)]
        assert file.read_text() == new


def test_an_imported_file_comes_back_as_it_was(sync, world, file):
    kept = "<!-- Ask Kim first. -->\n\n@docs/till.md\n\n"
    file.write_text(kept + GUIDE)
    import_and_approve(world, file)
    assert "reads them twice: 6" in sync(to=file) and visible(file) == f"{kept}{GUIDE}\n\n{GUIDE}"
    assert sync("--adopt", to=file) == "Memories: 6. Proposed: 0.\n"
    assert visible(file) == f"{kept}\n{GUIDE}"
    import_and_approve(world, file)
    assert "Up to date" in sync("--check", to=file)


def test_comments_between_imported_rules_stay_in_the_file(sync, world, file):
    file.write_text("<!-- 1 -->\n- Count the cash.\n<!-- 2 -->\n- Lock the drawer.\n")
    import_and_approve(world, file)
    sync("--adopt", to=file)
    assert visible(file) == "<!-- 1 -->\n<!-- 2 -->\n\n- Count the cash.\n- Lock the drawer.\n"


def test_a_later_copy_keeps_its_order_and_a_section_with_a_rejected_rule_stays(sync, world, file):
    file.write_text(GUIDE)
    import_and_approve(world, file)
    later = GUIDE.replace("# Shop\n", "# Shop\n\nIt opens at nine.\n\nIt shuts at five.\n")
    file.write_text(later)
    import_and_approve(world, file)
    change(file, "## Closing\n", "## Closing\n\nUnreviewed.\n")
    assert "reads them twice: 1" in sync("--adopt", to=file)
    closing = GUIDE[GUIDE.index("## Closing") :].replace("\n", "\n\nUnreviewed.\n", 1)
    assert visible(file) == f"# Shop\n\n{closing}\n\n{later}"


def test_edits_become_proposals_and_come_back_once_approved(sync, world, file, tmp_path):
    (original := tmp_path / "CLAUDE.md").write_text(GUIDE)
    import_and_approve(world, original)
    sync(to=file)
    change(file, "Then coins.", "Then coins and tokens.")
    change(file, "- Lock the drawer", "- Wipe the screen at noon.\n- Lock the drawer")
    change(file, "- skip the count\n", "- skip the count\n- lend money\n")
    change(file, "### Cards", "### Credit cards")
    change(file, "Read this before you open the shop.\n\n", "")
    edited = visible(file)
    assert "edits that are not approved" in sync("--check", to=file, status=1) and not waiting(world)
    assert "Proposed: 5." in sync(to=file) and visible(file) == GUIDE
    assert [each["op"] for each in waiting(world)].count("update") == 3
    approve(world)
    assert "Proposed: 0." in sync(to=file) and visible(file) == edited


def test_an_edit_that_is_not_proposed_is_never_lost(sync, world, file):
    world.memory("One.")
    blocker = world.propose("In the way.")
    world.policy(max_pending=1)
    sync(to=file)
    approved = file.read_text()
    change(file, "One.", "Mine.")
    assert "left as it is" in sync(to=file, status=1) and "Mine." in file.read_text()
    world.decide(blocker, "reject", reason="No.")
    for edit, said, status in (("x" * 200_000, "100 KB", 1), ("One.", "change no memory", 0)):
        file.write_text(edited := approved.replace("One.", edit).replace("## Reviewed", "## Our"))
        assert said in sync(to=file, status=status) and file.read_text() == approved
        assert max(file.parent.glob("AGENTS.md.backup-*")).read_text() == edited
