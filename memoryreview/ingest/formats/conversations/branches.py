"""Finds the branch that the user saw last, where going back and editing has made a conversation a tree."""

from memoryreview.ingest.formats.values import Json, as_name

OTHER_BRANCHES = "messages on branches that were not kept"


def last_branch(entries: list[Json], id_key: str, parent_key: str, leaf: str = "") -> list[Json]:
    """Return the entries from a root to `leaf`, or else to the last entry. Parents come before children.

    An entry whose parent is missing follows the one before it, so that a damaged link loses nothing.
    """
    positions: dict[str, int] = {}
    parents: list[int | None] = []
    for position, entry in enumerate(entries):
        parents.append(positions.get(as_name(entry.get(parent_key))))
        if own_id := as_name(entry.get(id_key)):
            positions[own_id] = position
    if all(parent is None for parent in parents):
        return entries
    branch, position = [], positions.get(leaf, len(entries) - 1)
    while position >= 0:
        branch.append(entry := entries[position])
        if parent_key in entry and entry[parent_key] == entries[0].get(parent_key):
            break
        position = position - 1 if (parent := parents[position]) is None else parent
    return branch[::-1]
