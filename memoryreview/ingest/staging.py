"""Holds validated records on disk, so that a file of any size is fully checked before any of it is saved."""

import pickle
import sqlite3
from collections.abc import Iterator

from memoryreview.ingest.records import Body, Store
from memoryreview.lib import limits
from memoryreview.schemas.episodes import EpisodeIn
from memoryreview.schemas.proposals import ProposalIn
from memoryreview.schemas.replays import CaseIn

# Saving a batch holds the project's lock, and a proposal takes far longer to save than an episode.
_BATCH_SIZES = {EpisodeIn: limits.BATCH_ITEMS, CaseIn: 200, ProposalIn: 20, Store: 1}
_MAX_BATCH_BYTES = 8 * limits.MB
# Nothing is ever rolled back. A page holds several records, and the cache holds the names that were seen.
_SETTINGS = "PRAGMA page_size = 16384; PRAGMA journal_mode = OFF; PRAGMA cache_size = -32768"


class Stage:
    def __init__(self) -> None:
        # An empty name is a private temporary database, deleted on close and after a crash.
        self._db = sqlite3.connect("")
        self._db.executescript(_SETTINGS)
        self._db.execute("CREATE TABLE records (kind TEXT, body BLOB)")
        self._db.execute("CREATE TABLE seen (kind TEXT, name TEXT, PRIMARY KEY (kind, name)) WITHOUT ROWID")
        self._kinds: set[type] = set()
        self.size = 0
        # Repeats that were not staged, because there is nothing to save for them.
        self.skipped = 0

    def close(self) -> None:
        self._db.close()

    def add(self, body: Body) -> None:
        kind = next(kind for kind in _BATCH_SIZES if isinstance(body, kind))
        self._kinds.add(kind)
        self._db.execute("INSERT INTO records VALUES (?, ?)", (kind.__name__, pickle.dumps(body)))
        self.size += len(body.entries) if isinstance(body, Store) else 1

    def mark_seen(self, kind: str, name: str) -> bool:
        """Return whether the name is new."""
        return bool(self._db.execute("INSERT OR IGNORE INTO seen VALUES (?, ?)", (kind, name)).rowcount)

    def has_seen(self, kind: str, name: str) -> bool:
        return any(self._db.execute("SELECT 1 FROM seen WHERE kind = ? AND name = ?", (kind, name)))

    def batches(self) -> Iterator[list[Body]]:
        """Yield batches of one kind each. Proposals come last, because they need the episodes and cases."""
        for kind, max_items in _BATCH_SIZES.items():
            if kind in self._kinds:
                sql = "SELECT body FROM records WHERE kind = ? ORDER BY rowid"
                yield from _in_batches(
                    (body for (body,) in self._db.execute(sql, (kind.__name__,))), max_items
                )


def _in_batches(pickles: Iterator[bytes], max_items: int) -> Iterator[list[Body]]:
    batch, size = [], 0
    for data in pickles:
        batch.append(pickle.loads(data))
        size += len(data)
        if len(batch) == max_items or size >= _MAX_BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
