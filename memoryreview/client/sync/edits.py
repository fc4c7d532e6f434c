"""Proposes the edits in a file that is kept in git, and makes sure that none is lost."""

from collections.abc import Callable
from pathlib import Path

from .. import errors
from ..clients import Client
from ..text import digest
from .manifest import Change
from .report import Report
from .wording import Wording

Target = tuple[str, int]


def addition(name: str, wording: Wording) -> Change:
    fields = {field: value for field, value in wording.items() if value}
    return _change(name, "an addition", fields | {"rationale": f"Written in {name}."})


def update(name: str, target: Target, wording: Wording) -> Change:
    return _change(name, "an edit", wording | _on(target, "update") | {"rationale": f"Edited in {name}."})


def retirement(name: str, target: Target) -> Change:
    return _change(name, "a deletion", _on(target, "retire") | {"rationale": f"Deleted from {name}."})


def _on(target: Target, op: str) -> Wording:
    return {"op": op, "targets": [{"memory": target[0], "version": target[1]}]}


def _change(name: str, what: str, fields: Wording) -> Change:
    # Not validated, because only a memory folder's manifest limits a file's name.
    return Change.model_construct(name=name, what=what, call="propose", fields=fields)


def propose(
    client: Client,
    family: str,
    name: str,
    changes: list[Change],
    state: str,
    report: Report,
    back_up: Callable[[], Path],
) -> bool:
    """Send one file's changes, and return whether the file may now be replaced.

    The keys depend only on the change and the `state` that it was made to. So an edit that is committed is
    proposed once, however many clones sync it.
    """
    if not changes:
        report.notes.append(f"{name!r}: its edits change no memory. It is saved as {str(back_up())!r}.")
    refused, unsent = [], report.unsent
    for change in changes:
        key = f"sync-{digest([family, state, change.fields])}"
        try:
            proposal = client.propose(family, **change.fields, key=key)
        except errors.TooMany:
            report.unsent += 1
        except (errors.Invalid, errors.Forbidden, errors.Conflict) as error:
            if isinstance(error, errors.Conflict) and error.field == "key":
                report.notes.append(f"{name!r}: someone else has proposed {change.what} already.")
            else:
                refused.append((change, str(error)))
        else:
            report.proposed.append((change, proposal))
    replaceable = report.unsent == unsent
    report.held += [] if replaceable else [name]
    copy = back_up() if refused and replaceable else None
    report.refused += [(change, reason, copy) for change, reason in refused]
    return replaceable
