import pytest
import yaml

from tests.adapters.helpers import waiting
from tests.client.sync.helpers import append, change, check_out, import_and_approve, queue, snapshot
from tests.ingest.stores.samples import CLAUDE_RULE, CURSOR_RULE, SKILL

SKILLS = ("--format", "skills")


def front_matter(path):
    return yaml.safe_load(path.read_text().split("\n---\n")[0])


@pytest.mark.parametrize(
    ("format", "where", "name", "text"),
    [
        (
            "skills",
            ".claude/skills",
            "gift-wrap/SKILL.md",
            SKILL.replace("\n---", "\nallowed-tools: Read\n---"),
        ),
        ("cursor", ".cursor/rules", "till.mdc", CURSOR_RULE),
        ("claude-rules", ".claude/rules", "web/views.md", CLAUDE_RULE),
    ],
    ids=["skills", "cursor", "claude-rules"],
)
def test_an_imported_file_comes_back_as_it_was(sync, world, tmp_path, format, where, name, text):
    folder = tmp_path / where
    (file := folder / name).parent.mkdir(parents=True)
    file.write_text(text)
    import_and_approve(world, folder)
    assert "--adopt" in sync("--format", format, to=folder) and snapshot(folder) == {name: text.encode()}
    sync("--format", format, "--adopt", to=folder)
    assert file.read_text().partition("\n<!-- memoryreview:")[0] == text and list(snapshot(folder)) == [name]
    import_and_approve(world, folder)
    assert sync("--format", format, "--check", to=folder) == "Memories: 1. Up to date.\n"


def test_peoples_own_skills_are_never_touched(sync, world, folder, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    check_out(folder, {"be-brief/SKILL.md": SKILL.encode(), "be-brief/run.sh": b"true"})
    (folder / "linked").symlink_to(outside)
    memories = [
        world.memory("Be brief.", applies_when="Asked: why\n---\nhooks: x", not_when="In court."),
        world.memory("Mine now.", path="skills/be-brief/SKILL.md", applies_when="x" * 2000),
        world.memory("Out.", path="skills/linked/SKILL.md"),
    ]
    sync(*SKILLS, "--adopt")
    written = folder / "be-brief-2/SKILL.md"
    assert front_matter(written) == {"name": "be-brief-2", "description": "Asked: why\n---\nhooks: x"}
    assert "Be brief.\n\nNot when: In court.\n" in written.read_text()
    assert len(front_matter(folder / "be-brief-3/SKILL.md")["description"]) == 1024
    (folder / "copy").mkdir()
    (folder / "copy/SKILL.md").write_text(written.read_text().replace("brief.", "bold."))
    sync(*SKILLS, family="another")
    assert written.exists()
    for memory in memories:
        world.act(memory, "retire")
    sync(*SKILLS)
    assert sorted(snapshot(folder)) == ["be-brief/SKILL.md", "be-brief/run.sh", "copy/SKILL.md"]
    assert (folder / "be-brief/SKILL.md").read_text() == SKILL and not written.parent.exists()
    assert not waiting(world) and not list(outside.iterdir())


def test_edits_are_proposed_and_an_older_state_is_not(sync, world, folder):
    cursor = ("--format", "cursor")
    one, _, _ = [
        world.memory(f"{name}.", applies_when="For files matching `*.py`") for name in ("One", "Two", "Three")
    ]
    sync(*cursor)
    old = snapshot(folder)
    world.edit(one, text="First.")
    world.memory("Four.")
    sync(*cursor)
    new = snapshot(folder)
    check_out(folder, old)
    assert "'four.mdc' is missing" in sync(*cursor, "--check", status=1) and snapshot(folder) == old
    sync(*cursor)
    assert snapshot(folder) == new and not waiting(world)
    append(folder / "one.mdc", "More.\n")
    change(folder / "two.mdc", "*.py", "*.py, *.pyi")
    change(folder / "three.mdc", "Three.", "")
    sync(*cursor)
    assert queue(world) == [("retire", "Three."), ("update", "First.\n\nMore."), ("update", "Two.")]
    assert "For files matching `*.py`, `*.pyi`" in [each["applies_when"] for each in waiting(world)]
    assert snapshot(folder) == new
    append(folder / "one.mdc", "<<<<<<< HEAD\n")
    assert "one.mdc: There is a merge conflict" in sync(*cursor, status=1)
