"""Reads the operator's environment for settings.py."""

import os
import re
import secrets
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import dj_database_url
import platformdirs

from memoryreview.lib import limits
from memoryreview.lib.errors import Misconfigured

_SHORTEST_KEY = 16
SQLITE_OPTIONS = {
    # A deferred transaction that later writes fails at once instead of waiting its turn.
    "transaction_mode": "IMMEDIATE",
    "timeout": 30,
    # A group of episodes has statements for each size that it can have.
    "cached_statements": 512,
    # An episode touches some 50 pages, so the default would checkpoint every 20 episodes.
    "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA secure_delete=ON; "
    "PRAGMA wal_autocheckpoint=8000",
}


def home() -> Path:
    chosen = os.environ.get("MEMORYREVIEW_HOME") or platformdirs.user_data_dir("memoryreview")
    try:
        path = Path(chosen).expanduser().resolve()
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise Misconfigured(f"MEMORYREVIEW_HOME: cannot use {chosen}: {error.strerror}.") from error
    except RuntimeError as error:
        raise Misconfigured(f"MEMORYREVIEW_HOME: cannot use {chosen}: {error}") from error
    return path


def has_data() -> bool:
    """Return whether a data folder or a database is named, or the default folder exists."""
    named = os.environ.get("MEMORYREVIEW_HOME") or os.environ.get("MEMORYREVIEW_DATABASE_URL")
    return bool(named) or Path(platformdirs.user_data_dir("memoryreview")).exists()


def secret_key(folder: Path) -> str:
    if key := os.environ.get("MEMORYREVIEW_SECRET_KEY"):
        if len(key) < _SHORTEST_KEY:
            raise Misconfigured(
                f"MEMORYREVIEW_SECRET_KEY must have at least {_SHORTEST_KEY} characters, or sessions and "
                "receipts could be forged. Make one with: openssl rand -base64 48"
            )
        return key
    path = folder / "secret_key"
    try:
        if not path.exists():
            _create_key(path)
        key = path.read_text("ascii", "replace").strip()
    except OSError as error:
        raise Misconfigured(f"MEMORYREVIEW_HOME: cannot use {path}: {error.strerror}.") from error
    if not key:
        raise Misconfigured(
            f"{path} is empty. Restore it, or delete it to get a new key and sign everyone out."
        )
    return key


def _create_key(path: Path) -> None:
    # Linking a finished owner-only file lets processes that start together agree on one key.
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
        draft.write(secrets.token_urlsafe(50))
        draft.flush()
        os.fsync(draft.fileno())
        try:
            os.link(draft.name, path)
        except FileExistsError:
            return


def public_url() -> str:
    url = (os.environ.get("MEMORYREVIEW_URL") or "http://127.0.0.1:8000").rstrip("/")
    if not _is_origin(url):
        raise Misconfigured(f"MEMORYREVIEW_URL must look like https://memory.example.com, not {url!r}.")
    # As a browser spells it in Origin, which the CSRF check compares exactly.
    url = url.lower()
    return url.removesuffix(":443" if url.startswith("https:") else ":80")


def _is_origin(url: str) -> bool:
    try:
        return bool(
            re.fullmatch(r"(?i)https?://[^\s/?#@]+", url)
            and urlsplit(url).hostname
            and urlsplit(url).port != 0
        )
    except ValueError:
        return False


def allowed_hosts(url: str) -> list[str]:
    host = urlsplit(url).hostname or ""
    extra = os.environ.get("MEMORYREVIEW_ALLOWED_HOSTS", "").replace(",", " ").split()
    return ["localhost", "127.0.0.1", "[::1]", f"[{host}]" if ":" in host else host, *extra]


def database(folder: Path) -> dict[str, Any]:
    url = os.environ.get("MEMORYREVIEW_DATABASE_URL")
    if not url:
        return _sqlite(str(folder / "memoryreview.sqlite3"))
    try:
        config: dict[str, Any] = dict(dj_database_url.parse(url))
    except ValueError:
        config = {}
    # A database in memory would take an import and lose it, and each process would have its own.
    if config.get("ENGINE") == "django.db.backends.sqlite3" and config["NAME"] not in ("", ":memory:"):
        return _sqlite(config["NAME"])
    if config.get("ENGINE") == "django.db.backends.postgresql" and config["NAME"]:
        return _postgres(config)
    # The value is not echoed: it may hold a password.
    raise Misconfigured("MEMORYREVIEW_DATABASE_URL must be postgres://USER@HOST/NAME or sqlite:///PATH.")


def _sqlite(path: str) -> dict[str, Any]:
    return {
        "ENGINE": "memoryreview.sqlite",
        "NAME": path,
        "OPTIONS": dict(SQLITE_OPTIONS),
        "CONN_MAX_AGE": None,
    }


def _postgres(config: dict[str, Any]) -> dict[str, Any]:
    if not find_spec("psycopg_pool"):
        raise Misconfigured(
            'PostgreSQL needs an extra: run pip install -e ".[postgres]" in the source folder.'
        )
    options = config.setdefault("OPTIONS", {})
    options.setdefault("connect_timeout", 10)
    # Only the web process pools: a pool's threads do not survive the job cluster's forks.
    if os.environ.get("MEMORYREVIEW_PROCESS") == "web":
        options["pool"] = {"min_size": 1, "max_size": limits.DATABASE_CONNECTIONS}
    return {**config, "CONN_HEALTH_CHECKS": True}


def rate_limit() -> int:
    given = os.environ.get("MEMORYREVIEW_RATE_LIMIT", "").strip() or "0"
    if not re.fullmatch(r"[0-9]{1,9}", given):
        raise Misconfigured(f"MEMORYREVIEW_RATE_LIMIT must be a number of requests a minute, not {given!r}.")
    return int(given)


def one_of(name: str, *allowed: str) -> str:
    """Read a variable that must have one of the `allowed` values. The first is the default."""
    given = os.environ.get(name, "").strip().lower() or allowed[0]
    if given not in allowed:
        raise Misconfigured(f"{name} must be {' or '.join(allowed)}, not {given!r}.")
    return given


def single_sign_on() -> dict[str, str]:
    """Return the OIDC settings, or an empty dictionary if single sign-on is off."""
    names = ("issuer", "client_id", "client_secret")
    given = {name: os.environ.get(f"MEMORYREVIEW_OIDC_{name.upper()}", "").strip() for name in names}
    if not any(given.values()):
        return {}
    if missing := [name for name in names if not given[name]]:
        raise Misconfigured(f"Single sign-on also needs MEMORYREVIEW_OIDC_{missing[0].upper()}.")
    if not re.match(r"https://\S|http://(localhost|127\.0\.0\.1)([:/]|$)", given["issuer"]):
        raise Misconfigured("MEMORYREVIEW_OIDC_ISSUER must start with https://.")
    return given | {"claim": os.environ.get("MEMORYREVIEW_OIDC_CLAIM", "").strip() or "email"}
