"""Brings the episodes' search index up to date, as a worker would."""

from memoryreview.cli.base import open_database

if __name__ == "__main__":
    open_database()
    from memoryreview.core.episodes import search_index

    for _ in search_index.fill():
        pass
