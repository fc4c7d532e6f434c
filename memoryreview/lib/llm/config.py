"""Reads a role's model settings from the environment.

No error message repeats a value, because a key may have been pasted into any variable.
"""

import math
import os
import re
from dataclasses import dataclass, field
from typing import Literal, get_args
from urllib.parse import urlsplit

from memoryreview.lib.llm.results import ModelError

Role = Literal["solver", "judge", "consolidator", "selector", "checker"]

DEFAULT_TIMEOUT = 60.0
# For a call with extra tokens for thinking.
THINKING_TIMEOUT = 600.0
LONGEST_TIMEOUT = 3600.0
PROVIDER_URLS = {"openai": "https://api.openai.com/v1", "anthropic": "https://api.anthropic.com"}

_SHARED = "MEMORYREVIEW_"


@dataclass(frozen=True)
class Config:
    name: str
    provider: str
    url: str
    key: str = field(repr=False)
    timeout: float
    thinking_timeout: float
    # A reply's token limit, thinking included. With None, the limit is raised when a reply is cut off.
    max_tokens: int | None
    effort: str | None
    # Which environment variable sets each of MODEL, MODEL_URL and so on, for error messages.
    variables: dict[str, str] = field(compare=False, repr=False)


def read(role: Role) -> Config | None:
    if role not in get_args(Role):
        raise ValueError(f"There is no role called {role!r}.")
    own = f"{_SHARED}{role.upper()}_"
    variables = _variables(own)
    name = _value(variables["MODEL"])
    if not name:
        return None
    provider, url = _server(variables)
    if not _value(own + "MODEL_KEY") and not _is_shared_server(url):
        variables["MODEL_KEY"] = own + "MODEL_KEY"
    key = key_in(variables["MODEL_KEY"], required=url in PROVIDER_URLS.values())
    timeout = _timeout(variables["MODEL_TIMEOUT"])
    return Config(
        name,
        provider,
        url,
        key,
        timeout or DEFAULT_TIMEOUT,
        timeout or THINKING_TIMEOUT,
        _max_tokens(variables["MODEL_MAX_TOKENS"]),
        _effort(variables["MODEL_EFFORT"]),
        variables,
    )


def _value(variable: str) -> str:
    return os.environ.get(variable, "").strip()


def _variables(prefix: str) -> dict[str, str]:
    settings = (
        "MODEL",
        "MODEL_URL",
        "MODEL_KEY",
        "MODEL_PROVIDER",
        "MODEL_TIMEOUT",
        "MODEL_MAX_TOKENS",
        "MODEL_EFFORT",
    )
    variables = {name: (prefix if _value(prefix + name) else _SHARED) + name for name in settings}
    # The shared provider describes the shared server, and says nothing about another.
    if _value(prefix + "MODEL_URL").rstrip("/") not in ("", _value(_SHARED + "MODEL_URL").rstrip("/")):
        variables["MODEL_PROVIDER"] = prefix + "MODEL_PROVIDER"
    return variables


def _is_shared_server(url: str) -> bool:
    """Return whether the shared key was meant for this URL."""
    shared = _variables(_SHARED)
    if not any(_value(shared[name]) for name in ("MODEL", "MODEL_URL", "MODEL_PROVIDER")):
        # With no shared model, the shared key applies only if every role uses the same server.
        roles = [_variables(f"{_SHARED}{role.upper()}_") for role in get_args(Role)]
        return all(_server(each)[1] == url for each in roles if _value(each["MODEL"]))
    return _server(shared)[1] == url


def _server(variables: dict[str, str]) -> tuple[str, str]:
    url = url_in(variables["MODEL_URL"])
    provider = _value(variables["MODEL_PROVIDER"]).lower() or _infer(url, _value(variables["MODEL"]))
    if provider not in PROVIDER_URLS:
        raise ModelError(f"{variables['MODEL_PROVIDER']} must be openai or anthropic.", permanent=True)
    if provider == "anthropic":
        # Its SDK adds the version itself.
        url = url.removesuffix("/v1")
    return provider, url or PROVIDER_URLS[provider]


def _infer(url: str, name: str) -> str:
    if not url:
        return "anthropic" if name.lower().startswith("claude") else "openai"
    parts = urlsplit(url)
    by_host = f".{parts.hostname}".endswith(".anthropic.com")
    return "anthropic" if by_host or parts.path.removesuffix("/v1").endswith("/anthropic") else "openai"


def url_in(variable: str) -> str:
    url = _value(variable).rstrip("/")
    if "api-version=" in url:
        raise ModelError(
            f"{variable} cannot hold ?api-version=. For Azure OpenAI, give the deployment's name as the "
            "model, and https://RESOURCE.openai.azure.com/openai/v1, which needs no version.",
            permanent=True,
        )
    if url and not _is_base_url(url):
        raise ModelError(
            f"{variable} must look like http://localhost:11434/v1, with no password or query.", permanent=True
        )
    return url.removesuffix("/chat/completions").removesuffix("/messages")


def _is_base_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        (parts.hostname or "").encode("idna")
        well_formed = re.fullmatch(r"(?i)https?://[^\s/?#@]+(/[^\s?#]*)?", url) and url.isprintable()
        return bool(well_formed and parts.hostname and parts.port != 0)
    except ValueError:
        return False


def key_in(variable: str, *, required: bool = False) -> str:
    key = _value(variable)
    if required and not key:
        raise ModelError(f"This model's provider needs a key. Set {variable}.", permanent=True)
    if not re.fullmatch(r"[!-~]*", key):
        raise ModelError(f"{variable} holds a space or another character that no key has.", permanent=True)
    return key


def _max_tokens(variable: str) -> int | None:
    if not re.fullmatch(r"([1-9][0-9]{0,6})?", given := _value(variable)):
        raise ModelError(f"{variable} must be a whole number of tokens, such as 16000.", permanent=True)
    return int(given) if given else None


def _effort(variable: str) -> str | None:
    # Any word is accepted, because each provider has its own levels and keeps adding more.
    if not re.fullmatch(r"[a-z]{0,12}", given := _value(variable).lower()):
        raise ModelError(f"{variable} must be one word, such as low, medium or high.", permanent=True)
    return given or None


def _timeout(variable: str) -> float | None:
    if not _value(variable):
        return None
    try:
        seconds = float(_value(variable))
    except ValueError:
        seconds = math.nan
    if not 0 < seconds <= LONGEST_TIMEOUT:
        raise ModelError(
            f"{variable} must be a number of seconds, above 0 and at most {LONGEST_TIMEOUT:g}.",
            permanent=True,
        )
    return seconds
