"""A write that depends on work that is too slow to do under the lock, such as the checks.

The write asks for a result when it needs it. If that is not ready, the write is rolled back, the work is done
without the lock, and the write starts again. A result counts only while what it was made from is unchanged.
"""

import time
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

from memoryreview.core.access import Actor
from memoryreview.core.audit.log import Log, write
from memoryreview.core.proposals.revisions import RevisionDraft
from memoryreview.evidence.freshness import Inputs, last_seq
from memoryreview.lib.errors import Unavailable
from memoryreview.models import Family

T = TypeVar("T")

_PATIENCE_SECONDS = 20
_KEPT_CHANGING = "The family kept changing while this was being checked. Nothing was saved. Try again."


class _NotReady(Exception):
    def __init__(self, key: Hashable, inputs: Inputs, compute: Callable[[], Any]) -> None:
        self.key, self.inputs, self.compute = key, inputs, compute


class Unlocked:
    """Does one write's slow work outside the lock, and keeps the results."""

    def __init__(self) -> None:
        self._results: dict[Hashable, tuple[Inputs, Any]] = {}
        self._deadline = time.monotonic() + _PATIENCE_SECONDS

    def run(
        self,
        name: Hashable,
        family: Family,
        subject: str | None,
        draft: RevisionDraft,
        compute: Callable[[], T],
    ) -> T:
        """Return what `compute` would return now. It may read only what `Inputs` covers for this draft."""
        key = (name, family, subject, draft.content, tuple(draft.targets), draft.rationale)
        if key in self._results:
            inputs, result = self._results[key]
            if not inputs.changed():
                return cast(T, result)
            if time.monotonic() > self._deadline:
                raise Unavailable(_KEPT_CHANGING)
        raise _NotReady(key, Inputs(family, subject, draft.content, last_seq(family.project_id)), compute)


def checked_write(actor: Actor, work: Callable[[Log, Unlocked], T]) -> T:
    """Run `work` in a `write` block. It may run several times, so it must load every row that it changes."""
    unlocked = Unlocked()
    while True:
        try:
            with write(actor) as log:
                return work(log, unlocked)
        except _NotReady as wanted:
            unlocked._results[wanted.key] = wanted.inputs, wanted.compute()
