"""What recall's cached objects take in the process's memory, in bytes.

The constants include the allocator's waste. `python -m benchmarks.speed.costs cache` checks them against RSS.
"""

# An index with no entries, with its arrays, its lock and its place in the cache.
INDEX = 4000
# An entry without its texts: its objects, ids and time, and its slot in the index's arrays.
ENTRY = 850
# A small record with an id, such as a citation.
ROW = 190
EXAMPLE = 300
# A term's occurrence in one text, and the object that holds them once there are several.
POSTING, POSTINGS_LIST = 9, 48


def of_texts(*texts: str | None) -> int:
    return sum(64 + len(text) if text.isascii() else _of_wide_text(text) for text in texts if text)


def _of_wide_text(text: str) -> int:
    # One character beyond 16 bits widens them all. Writing it as JSON leaves a copy in UTF-8 attached to it.
    width = 2 if len(text.encode("utf-16-le")) == 2 * len(text) else 4
    return 110 + width * len(text) + len(text.encode())


def of_term(term: str) -> int:
    """Count a distinct term's string, and its place in a dictionary."""
    return 95 + len(term) if term.isascii() else 120 + 4 * len(term)
