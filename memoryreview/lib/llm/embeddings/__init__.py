"""Turns text into vectors, with the model that MEMORYREVIEW_EMBEDDINGS names."""

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from memoryreview.lib.llm import config
from memoryreview.lib.llm.embeddings.local import LocalModel
from memoryreview.lib.llm.embeddings.remote import InputRefused, RemoteModel
from memoryreview.lib.llm.results import ModelError
from memoryreview.lib.text.cleaning import digest

# Vectors are stored as float16. Fresh ones use it too, so that both rank alike.
Vectors = NDArray[np.float16]

NAME, URL, KEY = (f"MEMORYREVIEW_EMBEDDINGS{suffix}" for suffix in ("", "_URL", "_KEY"))
# Models read little more than this.
_LONGEST_TEXT = 2000
_PLACEHOLDER = "-"


class Source(Protocol):
    def load(self) -> object: ...
    def embed(self, texts: list[str], timeout: float) -> list[Any]: ...


class Embedder:
    def __init__(self, identity: str, source: Source) -> None:
        # Vectors compare only with others of the same identity.
        self.identity, self._source = identity, source

    def load(self) -> None:
        """Load a local model, downloading it if necessary."""
        self._source.load()

    def embed(self, texts: Sequence[str], *, timeout: float) -> Vectors:
        """Return a unit vector for each text. Any failure raises ModelError."""
        cut = [text.strip()[:_LONGEST_TEXT] or _PLACEHOLDER for text in texts]
        try:
            return _unit_rows(self._source.embed(cut, timeout), len(cut))
        except InputRefused:
            # If the placeholder is refused too, the texts are not the cause, and this raises.
            self._source.embed([_PLACEHOLDER], timeout)
        return _unit_rows(
            [vector for text in cut for vector in self._embed_or_shorten(text, timeout)], len(cut)
        )

    def _embed_or_shorten(self, text: str, timeout: float) -> list[Any]:
        """Shorten a text until the server accepts it, so that one text cannot block the others forever."""
        while text:
            with suppress(InputRefused):
                return self._source.embed([text], timeout)
            text = text[: len(text) // 4]
        return self._source.embed([_PLACEHOLDER], timeout)


def _unit_rows(answer: list[Any], count: int) -> Vectors:
    with suppress(ValueError, TypeError, ArithmeticError), np.errstate(all="ignore"):
        vectors = np.array(answer, np.float64)
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        if lengths.shape == (count, 1) and np.isfinite(lengths).all() and lengths.all():
            return np.divide(vectors, lengths).astype(np.float16)  # type: ignore[no-any-return]
    raise ModelError(f"The answer was not one embedding for each text. Check {NAME}.")


def configured() -> Embedder | None:
    """Return the embedding model, or None if hybrid recall is off. A bad setting raises ModelError."""
    name = os.environ.get(NAME, "").strip()
    return _embedder(name, config.url_in(URL), config.key_in(KEY), os.getpid()) if name else None


def check() -> None:
    """Raise ModelError for a bad setting, or a local model that does not load."""
    if model := configured():
        model.load()


@lru_cache(maxsize=1)
def _embedder(name: str, url: str, key: str, process: int) -> Embedder:
    """Cache one for each process, because neither a connection nor a model's threads survive a fork."""
    return Embedder(digest([name, url])[:16], RemoteModel(name, url, key) if url else LocalModel(name))
