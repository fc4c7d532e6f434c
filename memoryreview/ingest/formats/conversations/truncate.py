"""Brings an episode that is too large within the limit, giving up what matters least first."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from memoryreview.ingest.formats.conversations.values import Json
from memoryreview.ingest.records import LeftOut, Record
from memoryreview.lib import limits
from memoryreview.lib.errors import TooLarge

_OVER = f"in episodes over {limits.EPISODE_BYTES // limits.MB} MB"
INLINE_DATA = f"inline images and other encoded data, {_OVER}"
MIDDLES = f"the middles of long texts, {_OVER}"

_ENCODED = re.compile(r"(?:data:[^,]{0,200};base64,)?[A-Za-z0-9+/_=\n-]{1000,}")
_LONGEST_TEXTS = (1_000_000, 250_000, 60_000, 15_000, 4000, 1000)


def fitted(fields: Json, make: Callable[[Json], Record]) -> Iterator[Record]:
    """The episode, and an account of what it lost. If nothing helps, the refusal."""
    for attempt, losses in _attempts(fields):
        record = make(attempt)
        if not isinstance(record.body, TooLarge):
            yield record
            yield from (Record(record.place, LeftOut(what, count)) for what, count in losses.items())
            return
    yield record


def _attempts(fields: Json) -> Iterator[tuple[Json, Counter[str]]]:
    losses: Counter[str] = Counter()
    yield fields, losses
    fields = _rewritten(fields, partial(_without_data, losses))
    yield fields, losses
    for longest in _LONGEST_TEXTS:
        more = losses.copy()
        yield _rewritten(fields, partial(_shortened, more, longest)), more


def _without_data(losses: Counter[str], text: str) -> str:
    if not _ENCODED.fullmatch(text):
        return text
    losses[INLINE_DATA] += 1
    return f"[{len(text):,} characters of encoded data left out on import]"


def _shortened(losses: Counter[str], longest: int, text: str) -> str:
    if len(text) <= longest:
        return text
    losses[MIDDLES] += 1
    half = longest // 2
    return f"{text[:half]}\n[{len(text) - longest:,} characters left out on import]\n{text[-half:]}"


def _rewritten(value: Any, rewrite: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _rewritten(item, rewrite) for key, item in value.items()}
    if isinstance(value, list):
        return [_rewritten(item, rewrite) for item in value]
    return rewrite(value) if isinstance(value, str) else value
