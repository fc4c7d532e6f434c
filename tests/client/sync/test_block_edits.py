"""Which proposals an edit makes. These need no server."""

import pytest

from memoryreview.client.sync.block_edits import find_changes
from memoryreview.client.sync.layout import State, lay_out
from memoryreview.client.sync.wording import Approved

COUNT, LOCK, SMILE = (
    "- Count the cash twice.\n",
    "- Lock the drawer.\n",
    "- Smile at them.\n  Applies when: They wait.\n",
)


def memory(id, text, applies_when, place=None, **fields):
    unused = dict.fromkeys(("not_when", "invalid_if", "confidence", "family", "subject", "proposal"))
    usual = {
        "path": "a.md",
        "state": "approved",
        "status": "active",
        "kind": "lesson",
        "updated_at": 0,
        "version": 1,
    }
    return Approved(**unused | usual | fields, memory=id, text=text, applies_when=applies_when, place=place)


LAYOUT = lay_out(
    [
        memory("count", "Count the cash twice.", "Tills", "AGENTS.md#1-h2-item"),
        memory("lock", "Lock the drawer.", "Tills", "AGENTS.md#2-h2-item"),
        memory("never", "Never:\n- lend money\n- share keys", "Staff", "AGENTS.md#3-h2"),
        memory("smile", "Smile at them.", "They wait."),
        memory("wrap", "# Wrap\n\nUse red.\nNot when: it rains", "It is a gift."),
    ],
    "",
)


def proposals(body, state=LAYOUT.state):
    found = []
    for change in find_changes("AGENTS.md", body, State.parse(str(state)), LAYOUT, ""):
        fields = {
            name: value for name, value in change.fields.items() if name not in ("op", "targets", "rationale")
        }
        found.append((change.fields["targets"][0]["memory"] if "op" in change.fields else "new", fields))
    return found


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (LOCK, "* Lock the drawer.\n", []),
        (LOCK, "", [("lock", {})]),
        (LOCK, "- Something else entirely.\n", [("lock", {"text": "Something else entirely."})]),
        (LOCK, f"{LOCK}  - Twice.\n", [("lock", {"text": "Lock the drawer.\n- Twice."})]),
        (LOCK, f"{LOCK}  Not when: It is empty.\n", [("lock", {"not_when": "It is empty."})]),
        (COUNT + LOCK, LOCK + COUNT, [("count", {"path": "AGENTS.md#2.5-h2-item"})]),
        (
            COUNT,
            "- Count the coins once.\n- Count the cash thrice.\n",
            [
                (
                    "new",
                    {
                        "text": "Count the coins once.",
                        "applies_when": "Tills",
                        "path": "AGENTS.md#0.5-h2-item",
                    },
                ),
                ("count", {"text": "Count the cash thrice."}),
            ],
        ),
        ("- lend money\n", "", [("never", {"text": "Never:\n- share keys"})]),
        (
            "- share keys\n",
            "- share keys\n\n- shout\n",
            [("never", {"text": "Never:\n- lend money\n- share keys\n\n- shout"})],
        ),
        ("## Staff", "## People", [("never", {"applies_when": "People"})]),
        ("They wait.", "They queue.", [("smile", {"applies_when": "They queue."})]),
        (SMILE, f"{SMILE}- Wave.\n", [("new", {"text": "Wave."})]),
        (SMILE, f"{SMILE}\nAvoid:\n\n- gum\n- tea\n\n", [("new", {"text": "Avoid:\n\n- gum\n- tea"})]),
        ("Use red.", "Use blue.", [("wrap", {"text": "# Wrap\n\nUse blue.\nNot when: it rains"})]),
    ],
)
def test_an_edit_proposes_only_itself(old, new, expected):
    assert old in LAYOUT.body
    assert proposals(LAYOUT.body.replace(old, new)) == expected


def test_with_its_state_deleted_a_block_retires_nothing():
    assert proposals(LAYOUT.body.replace(LOCK, ""), state="") == []


def test_a_rewritten_condition_is_stated_and_one_for_a_folder_only_elsewhere():
    memories = [
        memory("a", "Count.", "For files matching `till/**` › Cash", "till/AGENTS.md#1-h2"),
        memory("b", "Lock.", "It is late.", "till/AGENTS.md#2-h12"),
    ]
    others = "\n## Reviewed memory\n\n- Lock.\n  Applies when: It is late.\n"
    assert lay_out(memories, "For files matching `till/**`").body == f"## Cash\n\nCount.\n{others}"
    assert (
        lay_out(memories, "").body
        == f"## Cash\n\nCount.\n\nApplies when: For files matching `till/**`\n{others}"
    )
