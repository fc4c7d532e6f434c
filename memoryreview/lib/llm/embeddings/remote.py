"""An OpenAI-compatible server's embeddings. Recall waits on them, so it keeps its connection open."""

import json
import time
from functools import cached_property
from typing import TYPE_CHECKING, Any

from memoryreview.lib import limits
from memoryreview.lib.llm.results import ModelError

if TYPE_CHECKING:
    import httpx

_LARGEST_ANSWER = 64 * limits.MB
_MEND = {
    401: "MEMORYREVIEW_EMBEDDINGS_KEY",
    403: "MEMORYREVIEW_EMBEDDINGS_KEY",
    400: "MEMORYREVIEW_EMBEDDINGS",
    404: "MEMORYREVIEW_EMBEDDINGS, and MEMORYREVIEW_EMBEDDINGS_URL with its /v1",
}


class Refused(ModelError):
    """The server is there, and the fault may lie in one of the texts."""


class RemoteModel:
    def __init__(self, name: str, url: str, key: str) -> None:
        self._name, self._url = name, url.removesuffix("/embeddings") + "/embeddings"
        self._headers = {"Authorization": f"Bearer {key}"} if key else {}

    @cached_property
    def _client(self) -> "httpx.Client":
        import httpx

        return httpx.Client(headers=self._headers)

    def load(self) -> object:
        return self._client

    def embed(self, texts: list[str], timeout: float) -> list[Any]:
        import httpx

        # Never chained: a library's message may quote the key or the text, and a traceback would log it.
        try:
            items = json.loads(self._post(texts, timeout))["data"]
            return [item["embedding"] for item in sorted(items, key=lambda item: item.get("index", 0))]
        except (httpx.TimeoutException, TimeoutError):
            raise ModelError(f"The embeddings server did not answer in {timeout:g} s.") from None
        except httpx.HTTPError:
            raise ModelError(
                "The embeddings server could not be reached. Check MEMORYREVIEW_EMBEDDINGS_URL."
            ) from None
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise ModelError("The answer held no embeddings. Check MEMORYREVIEW_EMBEDDINGS_URL.") from None

    def _post(self, texts: list[str], timeout: float) -> bytearray:
        body, deadline = bytearray(), time.monotonic() + timeout
        with self._client.stream(
            "POST", self._url, json={"model": self._name, "input": texts}, timeout=timeout
        ) as response:
            if (status := response.status_code) != 200:
                mend = f" Check {_MEND[status]}." if status in _MEND else ""
                kind = Refused if status in (400, 413, 422, 500) else ModelError
                raise kind(f"The embeddings server answered HTTP {status}.{mend}")
            # The timeout is for each read, which a server that trickles would never trip.
            for chunk in response.iter_bytes():
                body += chunk
                if time.monotonic() > deadline:
                    raise TimeoutError
                if len(body) > _LARGEST_ANSWER:
                    raise ValueError
        return body
