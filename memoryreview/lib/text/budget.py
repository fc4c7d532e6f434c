"""Estimates tokens without a tokeniser, and shortens text to a budget."""

from bisect import bisect_right


def estimate_tokens(text: str) -> int:
    """Count 0.3 for each character and 0.6 for each further UTF-8 byte, so 1.5 for a Chinese one.

    The result is rounded up, so the estimates for parts never add up to less than that for the whole.
    """
    return -(-(6 * len(text.encode()) - 3 * len(text)) // 10)


def clip(text: str, tokens: int) -> str:
    """Return the longest prefix of the text that fits, with an ellipsis if anything was cut."""
    longest = tokens * 4
    if len(text) <= longest and estimate_tokens(text) <= tokens:
        return text
    lengths = range(1, min(len(text), longest) + 1)
    keep = bisect_right(lengths, tokens, key=lambda length: estimate_tokens(text[:length] + "…"))
    return text[:keep].rstrip() + "…" if keep else ""


def fair_share(sizes: list[int], total: int) -> int:
    """Return the highest cap such that the capped sizes add up to no more than the total."""
    for position, size in enumerate(sorted(sizes)):
        share = total // (len(sizes) - position)
        if size > share:
            return share
        total -= size
    return max(sizes, default=0)
