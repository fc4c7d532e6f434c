"""What every integration shares: its options, the connection, and finding an episode again."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Unpack

from ..calls import FeedbackFields, RecallOptions
from ..clients import Client
from ..errors import Error, Unavailable
from ..results import Episode
from ..wire import guard

# A name, or a function that takes the framework's context and returns one.
Name = str | Callable[[Any], object] | None

_TIMEOUT, _RETRIES = 2, 1
# After a failure, the server is left alone for this many times as long as the failure took.
_PAUSE_FACTOR, _LONGEST_PAUSE = 10, 30
_REMEMBERED_KEYS = 40_000


class Integration:
    """Threads and tasks may share one: whatever belongs to a single run is in its `Request`."""

    def __init__(
        self,
        family: str,
        *,
        subject: Name = None,
        session: Name = None,
        client: Client | None = None,
        fail_open: bool = True,
        recall: RecallOptions | None = None,
    ) -> None:
        if client is not None and not isinstance(client, Client):
            raise TypeError("`client` must be a memoryreview Client, in async programs too.")
        self.family, self.subject, self.session = family, subject, session
        self.fail_open, self.recall_options = fail_open, recall or RecallOptions()
        self._client = client
        self._paused_until = 0.0
        self._episodes: OrderedDict[Hashable, str | None] = OrderedDict()
        self._lock = threading.Lock()

    def episode_id(self, run: Any) -> str | None:
        """Return the id of a run's episode, given its result or, for its latest run, a session's name."""
        return self._episodes.get(self._key(run) or str(run))

    def feedback(self, run: Any, **fields: Unpack[FeedbackFields]) -> Episode | None:
        """Set the outcome, score or feedback of the episode that `episode_id` finds."""
        with self.guard("The feedback was not recorded."):
            if (episode := self.episode_id(run)) is None:
                raise Error("This object has recorded no episode for that result or session.")
            with self.connect() as client:
                return client.feedback(episode, **fields)
        return None

    def _key(self, result: Any) -> Hashable:
        """Return what identifies a run's result, or None if this is not one."""
        raise NotImplementedError

    def remember(self, keys: Iterable[Hashable], episode: str | None) -> None:
        with self._lock:
            for key in filter(None, keys):
                self._episodes[key] = episode
                self._episodes.move_to_end(key)
            while len(self._episodes) > _REMEMBERED_KEYS:
                self._episodes.popitem(last=False)

    def guard(self, consequence: str) -> AbstractContextManager[None]:
        return guard(consequence, fail_open=self.fail_open)

    @contextmanager
    def connect(self) -> Iterator[Client]:
        started = time.monotonic()
        if self.fail_open and started < self._paused_until:
            raise Unavailable("The memoryreview server failed a moment ago.")
        with self._lock:
            # Made on first use, so that a missing token meets `guard` too.
            self._client = self._client or Client(timeout=_TIMEOUT, retries=_RETRIES)
        try:
            yield self._client
        except Unavailable:
            now = time.monotonic()
            self._paused_until = now + min((now - started) * _PAUSE_FACTOR, _LONGEST_PAUSE)
            raise


def user_id(*holders: Any) -> object:
    """Return the first `user_id` that one of these mappings or objects has."""
    found = (
        each.get("user_id") if isinstance(each, Mapping) else getattr(each, "user_id", None)
        for each in holders
    )
    return next((each for each in found if each is not None), None)
