"""Turns text into vectors, with the model that MEMORYREVIEW_EMBEDDINGS names."""

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from memoryreview.llm import config
from memoryreview.llm.embeddings.local import LocalModel
from memoryreview.llm.embeddings.remote import RemoteModel
from memoryreview.llm.results import ModelError
from memoryreview.text.cleaning import digest

# Halves: the form that is stored, so that a fresh vector and a stored one rank alike.
Vectors = NDArray[np.float16]

NAME, URL, KEY = (f"MEMORYREVIEW_EMBEDDINGS{suffix}" for suffix in ("", "_URL", "_KEY"))
# Models read little more than the first. What a server refuses is tried at the next length.
_LENGTHS = (2000, 500, 125)


class Source(Protocol):
    def load(self) -> object: ...
    def embed(self, texts: list[str], timeout: float) -> list[Any]: ...


class Embedder:
    def __init__(self, identity: str, source: Source) -> None:
        # Vectors compare only with others of the same identity.
        self.identity, self._source = identity, source

    def load(self) -> None:
        """Gets a local model ready, downloading it if need be."""
        self._source.load()

    def embed(self, texts: Sequence[str], *, timeout: float) -> Vectors:
        """One row of length 1 for each text. Any failure is a ModelError."""
        return _unit_rows(self._ask([text.strip() or "-" for text in texts], timeout, _LENGTHS), len(texts))

    def _ask(self, texts: list[str], timeout: float, lengths: Sequence[int]) -> list[Any]:
        try:
            return self._source.embed([text[: lengths[0]] for text in texts], timeout)
        except ModelError as error:
            if not error.permanent or len(lengths) == 1:
                raise
        if len(texts) == 1:
            return self._ask(texts, timeout, lengths[1:])
        return [vector for text in texts for vector in self._ask([text], timeout, lengths)]


def _unit_rows(answer: list[Any], count: int) -> Vectors:
    with suppress(ValueError, TypeError, ArithmeticError), np.errstate(all="ignore"):
        vectors = np.array(answer, np.float64)
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        if lengths.shape == (count, 1) and np.isfinite(lengths).all() and lengths.all():
            return np.divide(vectors, lengths).astype(np.float16)  # type: ignore[no-any-return]
    raise ModelError(f"The answer was not one embedding for each text. Check {NAME}.")


def configured() -> Embedder | None:
    """None when hybrid recall is off. A bad value raises ModelError."""
    name = os.environ.get(NAME, "").strip()
    return _embedder(name, config.url_in(URL), config.key_in(KEY), os.getpid()) if name else None


@lru_cache(maxsize=1)
def _embedder(name: str, url: str, key: str, process: int) -> Embedder:
    """One for each process, as neither a connection nor a model's threads survive a fork."""
    return Embedder(digest([name, url])[:16], RemoteModel(name, url, key) if url else LocalModel(name))
