"""Lets threads that are waiting to do the same job have one of them do it for all."""

import threading
from collections import defaultdict
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from typing import Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class GroupCommit(Generic[Item, Result]):
    """`commit` takes items and returns their results. It must do all of them, or raise and do none."""

    def __init__(self, commit: Callable[[list[Item]], list[Result]]) -> None:
        self._commit = commit
        self._lock = threading.Lock()
        # For each key, the items that wait. The first one's thread leads.
        self._queues: defaultdict[Hashable, list[tuple[Item, Future[list[Result] | None]]]] = defaultdict(
            list
        )

    def submit(self, key: Hashable, item: Item) -> Result:
        """Return the item's result once it is committed, with any others of its key that are waiting."""
        turn: Future[list[Result] | None] = Future()
        with self._lock:
            self._queues[key].append((item, turn))
            leads = len(self._queues[key]) == 1
        # A follower gets its result, an empty list if its group failed, or None when it is to lead.
        if leads or (outcome := turn.result()) is None:
            outcome = self._lead(key)
        # Alone, an item gets its own error and no other's.
        return (outcome or self._commit([item]))[0]

    def _lead(self, key: Hashable) -> list[Result]:
        with self._lock:
            group = list(self._queues[key])
        results: list[Result] = []
        try:
            results = self._commit([item for item, _ in group])
        except Exception:
            if len(group) == 1:
                raise
        finally:
            for position, (_, turn) in enumerate(group[1:], 1):
                turn.set_result(results[position : position + 1])
            with self._lock:
                del self._queues[key][: len(group)]
                if self._queues[key]:
                    self._queues[key][0][1].set_result(None)
                else:
                    del self._queues[key]
        return results[:1]
