import pytest

HERE = {"family": "refunds", "session": "s-1"}
NEEDED = {"applies_when": "Always.", "confidence": 0.5}


def put(world, path, text, status=None, **fields):
    return world.agent.call("PUT", "/files", HERE | {"path": path, "text": text} | fields, status)


def delete(world, path, status=None):
    return world.agent.post("/files/delete", HERE | {"path": path}, status)


def listed(world, by=None, **scope):
    items = (by or world.agent).get("/files", **HERE | scope)["items"]
    return {each["path"]: (each["state"], each["text"]) for each in items}


def waiting(world):
    return world.viewer.get("/proposals", state="pending")["items"]


def approved(world, path, text):
    return world.read(world.decide(put(world, path, text, **NEEDED)["proposal"])["memory"])


def test_writes_to_one_file_share_a_proposal_that_only_their_session_sees(world):
    for text in ("A.", "A. B.", "A. B.", "A. B. C."):
        assert put(world, "rules.md", text)["state"] == "pending"
    (proposal,) = waiting(world)
    assert (proposal["revision"], listed(world)) == (3, {"rules.md": ("pending", "A. B. C.")})
    assert (
        listed(world, session="s-2")
        == listed(world, world.caller("agent"))
        == listed(world, subject="kim")
        == {}
    )
    assert world.served() == []
    world.decide(proposal | {"revision": 2}, edits=NEEDED, status=409)
    world.decide(proposal, edits=NEEDED)
    assert listed(world, session="s-2") == {"rules.md": ("approved", "A. B. C.")}


def test_an_edit_is_an_update_and_writing_the_approved_text_back_withdraws_it(world):
    memory = world.memory("Refund as a voucher.")
    (path,) = listed(world)
    assert put(world, path, "Refund as a voucher.") == {"state": "done", "proposal": None}
    assert put(world, path, "Refund in cash.")["proposal"]["targets"] == [
        {"memory": memory["id"], "version": 1}
    ]
    assert world.served() == ["Refund as a voucher."] and listed(world) == {
        path: ("pending", "Refund in cash.")
    }
    assert put(world, path, "Refund as a voucher.")["state"] == "done" and not waiting(world)


def test_a_write_against_an_old_version_is_stale_and_gives_way_to_the_newer_text(world):
    memory = approved(world, "a.md", "One.")
    first = put(world, "a.md", "Mine.")["proposal"]
    world.edit(memory, text="Theirs.")
    assert listed(world) == {"a.md": ("approved", "Theirs.")}
    world.decide(first, status=409)
    assert put(world, "a.md", "Mine again.", version=1)["proposal"]["stale"] and len(waiting(world)) == 1


def test_a_reviewers_edit_is_never_overwritten(world):
    theirs = world.revise(put(world, "a.md", "One.")["proposal"], text="Better.")
    put(world, "a.md", "Two.")
    assert [each["text"] for each in waiting(world)] == ["Better.", "Two."] and world.reread(theirs)[
        "revision"
    ] == 2


def test_a_rename_and_a_deletion_wait_for_review_too(world):
    memory = approved(world, "a.md", "One.")
    renaming = put(world, "b.md", "One.", rename_from="a.md")["proposal"]
    assert (listed(world), listed(world, session="s-2")) == (
        {"b.md": ("pending", "One.")},
        {"a.md": ("approved", "One.")},
    )
    assert world.decide(renaming)["memory"] == memory["id"]
    assert delete(world, "b.md")["proposal"]["op"] == "retire" and listed(world) == {
        "b.md": ("deleting", "One.")
    }
    assert delete(world, "b.md")["state"] == "pending" and len(waiting(world)) == 1
    put(world, "new.md", "Two.")
    assert delete(world, "new.md")["state"] == "done" and len(waiting(world)) == 1
    delete(world, "new.md", 404)


def test_scratch_files_reach_no_queue_and_no_prompt_and_end_with_the_session(world):
    assert (
        put(world, "scratch/progress.md", "")["state"]
        == put(world, "scratch/progress.md", "Step 2.")["state"]
        == "done"
    )
    assert listed(world) == {"scratch/progress.md": ("scratch", "Step 2.")} and not waiting(world)
    assert world.recall(session="s-1")["prompt"] == ""
    world.agent.post("/sessions/end", {"session": "s-1"})
    assert listed(world) == {}


def test_only_what_is_served_is_listed_and_two_memories_never_share_a_name(world):
    world.memory("First.", path="a.md")
    world.memory("Second.", path="a.md")
    world.memory("Expired.", expires_at="2001-01-01T00:00:00Z")
    world.memory("Hers.", subject="kim")
    world.act(world.memory("Retired."), "retire")
    world.decide(world.propose("Not this text."), "downgrade", to="episodes")
    files = listed(world)
    assert files["a.md"] == ("approved", "First.") and "Not this text." not in str(files)
    assert sorted(state for state, _ in files.values()) == ["approved", "approved", "example"]
    put(world, next(path for path in files if path.startswith("examples/")), "Changed.", 422)


@pytest.mark.parametrize("path", ["../a", "/a", "a//b", "a/..", "a\\b", "a\nb", "", "a/" * 300 + "b"])
def test_a_path_must_be_relative_and_plain(world, path):
    assert put(world, path, "One.", 422)["field"] == "path"


def test_a_memory_cannot_be_blanked(world):
    approved(world, "a.md", "One.")
    assert put(world, "a.md", "  ", 422)["field"] == "text" and not waiting(world)


def test_a_memory_with_no_name_of_its_own_can_be_renamed_twice_and_back(world):
    world.memory("One.")
    (first,) = listed(world)
    put(world, "b.md", "One.", rename_from=first)
    assert put(world, "c.md", "One.", rename_from="b.md")["proposal"]["path"] == "c.md"
    assert put(world, first, "One.", rename_from="c.md")["state"] == "done" and not waiting(world)


def test_two_files_can_swap_names_while_they_wait(world):
    approved(world, "a.md", "One.")
    approved(world, "b.md", "Two.")
    put(world, "c.md", "One.", rename_from="a.md")
    put(world, "a.md", "Two.", rename_from="b.md")
    put(world, "b.md", "One.", rename_from="c.md")
    assert listed(world) == {"a.md": ("pending", "Two."), "b.md": ("pending", "One.")}


def test_subject_only_keeps_a_subjects_file_apart_from_a_shared_one_of_that_name(world):
    approved(world, "a.md", "Shared.")
    own = {"subject": "kim", "subject_only": True}
    assert listed(world, **own) == {} and put(world, "a.md", "Hers.", **own)["proposal"]["op"] == "add"
    assert listed(world, **own) == {"a.md": ("pending", "Hers.")}


def test_a_name_that_was_renamed_away_can_be_written_again(world):
    put(world, "a.md", "One.")
    put(world, "b.md", "One.", rename_from="a.md")
    put(world, "a.md", "One.")
    assert list(listed(world)) == ["a.md", "b.md"]
