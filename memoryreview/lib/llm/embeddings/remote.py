"""Embeddings from an OpenAI-compatible server. Recall waits for them, so the connection is kept open."""

import json
from functools import cached_property
from typing import TYPE_CHECKING, Any

import httpx2

from memoryreview.lib import limits
from memoryreview.lib.llm.deadline import Deadline
from memoryreview.lib.llm.providers import strip_sdk_headers
from memoryreview.lib.llm.results import ModelError

if TYPE_CHECKING:
    from openai import OpenAI

_MAX_RESPONSE_BYTES = 64 * limits.MB
_VARIABLES_TO_CHECK = {
    401: "MEMORYREVIEW_EMBEDDINGS_KEY",
    403: "MEMORYREVIEW_EMBEDDINGS_KEY",
    400: "MEMORYREVIEW_EMBEDDINGS",
    404: "MEMORYREVIEW_EMBEDDINGS, and MEMORYREVIEW_EMBEDDINGS_URL with its /v1",
}


class InputRefused(ModelError):
    """The server answered with an error that one of the texts may have caused."""


class RemoteModel:
    def __init__(self, name: str, url: str, key: str) -> None:
        self._name, self._url, self._key = name, url.removesuffix("/embeddings"), key

    @cached_property
    def _client(self) -> "OpenAI":
        import openai

        hooks: dict[str, list[Any]] = {"request": [_start_deadline], "response": [_enforce_deadline]}
        http = openai.DefaultHttpxClient(event_hooks=hooks, follow_redirects=False)
        strip_sdk_headers(http, {"Authorization": f"Bearer {self._key}"} if self._key else {}, self._url)
        # Given no key, the SDK would look for one in its own variables. A recall has no time for retries.
        return openai.OpenAI(base_url=self._url, api_key=self._key or "none", max_retries=0, http_client=http)

    def load(self) -> object:
        return self._client

    def embed(self, texts: list[str], timeout: float) -> list[Any]:
        import openai

        # Raise `from None`: the SDK's message may quote the key or a text, and a traceback would log it.
        try:
            items = json.loads(self._post(texts, timeout))["data"]
            return [item["embedding"] for item in sorted(items, key=lambda item: item.get("index", 0))]
        except openai.APIStatusError as error:
            raise _status_error(error.status_code) from None
        except (openai.APITimeoutError, httpx2.TimeoutException):
            raise ModelError(f"The embeddings server did not answer in {timeout:g} s.") from None
        except (openai.APIError, httpx2.HTTPError):
            raise ModelError(
                "The embeddings server could not be reached. Check MEMORYREVIEW_EMBEDDINGS_URL."
            ) from None
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise ModelError("The answer held no embeddings. Check MEMORYREVIEW_EMBEDDINGS_URL.") from None

    def _post(self, texts: list[str], timeout: float) -> bytearray:
        from openai import omit

        body = bytearray()
        # The SDK asks for base64 by default, and not every compatible server accepts an encoding_format.
        with self._client.embeddings.with_streaming_response.create(
            model=self._name, input=texts, timeout=timeout, extra_body={"encoding_format": omit}
        ) as response:
            for chunk in response.iter_bytes():
                body += chunk
                if len(body) > _MAX_RESPONSE_BYTES:
                    raise ValueError("The response is too large.")
        return body


def _start_deadline(request: httpx2.Request) -> None:
    """Keep the deadline on the request, because threads share the client."""
    timeout = request.extensions["timeout"]["read"]
    request.extensions["deadline"] = Deadline(timeout, total=timeout)


def _enforce_deadline(response: httpx2.Response) -> None:
    response.request.extensions["deadline"].after_response(response)


def _status_error(status: int) -> ModelError:
    advice = f" Check {_VARIABLES_TO_CHECK[status]}." if status in _VARIABLES_TO_CHECK else ""
    error_class = InputRefused if status in (400, 413, 422, 500) else ModelError
    return error_class(f"The embeddings server answered HTTP {status}.{advice}")
