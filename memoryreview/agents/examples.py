"""Similar successful episodes for a recall that asks for them, from an index kept in the process."""

import threading
import time
from collections import OrderedDict
from dataclasses import dataclass

from django.db.models import Max

from memoryreview.lib import limits
from memoryreview.models import Event, Family
from memoryreview.recall import prompt
from memoryreview.recall.packing import NOTHING, Packed
from memoryreview.recall.precedents import Precedents
from memoryreview.schemas.recall import RecallIn

_FAMILIES = 32
# A busy family is indexed again only once this many times as long as that took has passed.
_REST = 20
_ALWAYS_FRESH = 200


@dataclass(frozen=True)
class _Held:
    precedents: Precedents
    seq: int
    purged_seq: int
    fresh_until: float


_held: OrderedDict[str, _Held] = OrderedDict()
_lock = threading.Lock()


def for_recall(family: Family, wanted: RecallIn, tokens: float, beside: Packed) -> Packed:
    count = wanted.examples or wanted.episodes_only * limits.RECALL_ITEMS
    if not count:
        return NOTHING
    # The frame is already paid for if there is anything beside them.
    budget = int(min(tokens, 10**9)) + prompt.FRAME_TOKENS * bool(beside.blocks)
    served = {episode["id"] for episode in beside.episodes}
    return _precedents(family).for_agent(
        wanted.query, wanted.subject, budget_tokens=budget, limit=count, without=served
    )


def _precedents(family: Family) -> Precedents:
    """New episodes may be a moment late. An erasure never is."""
    seq = Event.objects.filter(family=family).aggregate(last=Max("seq", default=0))["last"]
    with _lock:
        held = _held.get(family.pk)
        if (
            not held
            or held.purged_seq < family.purged_seq
            or (held.seq < seq and held.fresh_until < time.monotonic())
        ):
            began = time.monotonic()
            precedents = Precedents(family)
            rest = _REST * (time.monotonic() - began) if len(precedents) > _ALWAYS_FRESH else 0
            held = _held[family.pk] = _Held(precedents, seq, family.purged_seq, began + rest)
        _held.move_to_end(family.pk)
        if len(_held) > _FAMILIES:
            _held.popitem(last=False)
        return held.precedents
