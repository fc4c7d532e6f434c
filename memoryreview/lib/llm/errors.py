"""Builds the error for a failed call. A server's own message may quote the prompt, so it is never used."""

import re
from typing import Any

from memoryreview.lib.llm.config import Config
from memoryreview.lib.llm.results import ModelError

# Patterns for the errors that mean a model does not accept one of the optional parameters.
_UNSUPPORTED_PARAMETERS = {
    "max_tokens": r"max_completion_tokens|unsupported parameter\W+max_tokens",
    "temperature": r"temperature",
    "response_format": r"response_format|json_schema|structured output",
    "output_config": r"output_config|output.format|structured output",
}
_NO_CREDIT = (
    r"insufficient_quota|billing_error|billing_hard_limit|credit balance|insufficient.(balance|credit)"
)
_TOO_LONG = r"context.(length|window|size|limit)|prompt is too long|maximum context|input is too long"
_NO_MODEL = r"model_not_found|(invalid|unknown|no such) model|not a valid model|model.{0,80}not (found|exist)"
_NO_TOOLS = (
    r"not support (tools|function)|support tool use|tools.{0,30}(not supported|requires)|enable-auto-tool"
)
_FILTERED = r"content_filter|content_policy|responsibleaipolicy|content management policy"
_BAD_MAX_TOKENS = r"max_(completion_|output_|new_)?tokens"
_BAD_KEY = r"invalid_api_key|api key not valid|(invalid|incorrect) api key"


class StatusError(Exception):
    """The server answered with an error, and the SDK has stopped retrying."""

    def __init__(self, status: int, body: Any) -> None:
        super().__init__(f"HTTP {status}")
        self.status = status
        self._body = str(body)[:4000].lower()

    def mentions(self, pattern: str) -> bool:
        return re.search(pattern, self._body) is not None

    def refused_parameters(self) -> set[str]:
        if self.status not in (400, 422) or self.mentions(f"{_TOO_LONG}|{_FILTERED}|effort"):
            return set()
        return {parameter for parameter, pattern in _UNSUPPORTED_PARAMETERS.items() if self.mentions(pattern)}


def from_status(error: StatusError, config: Config) -> ModelError:
    status = error.status
    if status == 402 or (status < 500 and error.mentions(_NO_CREDIT)):
        return _error(
            "The model's account has no credit left. Add some, or change {MODEL_KEY}.", config, permanent=True
        )
    if status == 429:
        return _error("The model's server is limiting how fast {MODEL_KEY} may call it. Try later.", config)
    if status in (408, 409) or status >= 500:
        return _error(f"The server at {{MODEL_URL}} is failing or overloaded (HTTP {status}).", config)
    if error.mentions(_FILTERED):
        return ModelError("The provider's content filter refused the prompt.", permanent=True, refused=True)
    too_long = status == 413 or error.mentions(_TOO_LONG)
    return _error(_permanent_cause(error, config), config, permanent=True, too_long=too_long)


def _permanent_cause(error: StatusError, config: Config) -> str:
    status = error.status
    if status in (400, 404, 422) and error.mentions(_NO_TOOLS):
        return "{MODEL} takes no tool calls on this server. Choose a model that does, or turn them on there."
    if status == 401 or error.mentions(_BAD_KEY):
        if not config.key:
            return "The model's server needs a key. Set {MODEL_KEY}."
        return "The model's server did not accept the key. Check {MODEL_KEY}."
    if status == 403:
        return "This key may not use this model. Check {MODEL_KEY} and {MODEL}."
    if status == 413 or error.mentions(_TOO_LONG):
        return "The prompt is too long for this model. Shorten it, or name a larger model in {MODEL}."
    if config.effort and error.mentions("effort"):
        return "This model does not take that effort. Change or unset {MODEL_EFFORT}."
    if error.mentions(_BAD_MAX_TOKENS):
        return (
            "This model cannot write as many tokens as were asked for. Set {MODEL_MAX_TOKENS} to its limit."
        )
    if error.mentions(_NO_MODEL) or (status == 404 and error.mentions("model")):
        return "The server has no model of that name. Check {MODEL}."
    if status in (404, 405) or status < 400:
        return f"There is no chat API at that address (HTTP {status}). Check {{MODEL_URL}} and its /v1."
    return f"The model's server refused the request (HTTP {status}). Check {{MODEL}} and {{MODEL_PROVIDER}}."


def cut_off(config: Config, cap: int) -> ModelError:
    error = _error(
        f"The model's answer was cut off at {cap:,} tokens, its thinking included. "
        "Raise {MODEL_MAX_TOKENS}, or lower {MODEL_EFFORT}.",
        config,
        permanent=True,
    )
    error.cut_off = True
    return error


def refused() -> ModelError:
    return ModelError("The model refused to answer, or its content filter stopped it.", refused=True)


def empty() -> ModelError:
    return ModelError("The model's answer was empty.")


def prompt_cut(config: Config, read: int) -> ModelError:
    return _error(
        f"The server read only {read:,} tokens of a longer prompt, and dropped the rest. Give the model at "
        "{MODEL_URL} a larger context. For Ollama, set OLLAMA_CONTEXT_LENGTH.",
        config,
        permanent=True,
        too_long=True,
    )


def timed_out(config: Config) -> ModelError:
    return _error(
        f"The model did not answer in {config.timeout:g} s. If it is slow, raise {{MODEL_TIMEOUT}}.", config
    )


def unreachable(config: Config) -> ModelError:
    return _error(
        "The model's server could not be reached. Check {MODEL_URL}, and that it is running.", config
    )


def invalid_reply(config: Config) -> ModelError:
    return _error(
        "The server's answer was not a model's reply. Check {MODEL_URL} and {MODEL_PROVIDER}.",
        config,
    )


def _error(message: str, config: Config, *, permanent: bool = False, too_long: bool = False) -> ModelError:
    error = ModelError(message.format_map(config.variables), permanent)
    error.too_long = too_long
    return error
