"""Finds out who is calling, before a request's body is read."""

from importlib import import_module

from django.conf import settings
from django.contrib.auth import SESSION_KEY
from django.db import close_old_connections
from django.http.cookie import parse_cookie

from memoryreview.core.accounts.tokens import authenticate
from memoryreview.lib.errors import Unauthenticated
from memoryreview.serving.large_requests import Environ

TOKEN_PATHS = ("/api/", "/mcp", "/v1/")


def project_of(authorization: str) -> str | None:
    """Return the name of a valid token's project."""
    scheme, _, secret = authorization.partition(" ")
    try:
        return authenticate(secret.strip()).project.name if scheme.lower() == "bearer" else None
    except Unauthenticated:
        return None
    finally:
        close_old_connections()


def is_signed_in(environ: Environ) -> bool:
    key = parse_cookie(environ.get("HTTP_COOKIE", "")).get(settings.SESSION_COOKIE_NAME)
    try:
        return SESSION_KEY in import_module(settings.SESSION_ENGINE).SessionStore(key)
    finally:
        close_old_connections()
