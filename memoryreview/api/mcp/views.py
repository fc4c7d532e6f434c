"""The `/mcp` endpoint. It checks the caller's token and origin, and leaves the protocol to the SDK."""

from django.conf import settings
from django.core.exceptions import RequestDataTooBig
from django.db import OperationalError
from django.http import HttpRequest, HttpResponse
from django.http.request import split_domain_port, validate_host
from django.views.decorators.csrf import csrf_exempt
from ninja.errors import AuthenticationError

from memoryreview.api import auth, problems
from memoryreview.core.access import Actor
from memoryreview.lib.errors import Forbidden, Refusal


# CSRF does not apply: only a bearer token is accepted, and a browser never sends one by itself.
@csrf_exempt
def endpoint(request: HttpRequest) -> HttpResponse:
    try:
        _check_origin(request)
        actor = _caller(request)
        if request.method != "POST":
            return _post_only()
        # Imported here, so that the SDK is loaded only once an MCP client calls.
        from memoryreview.api.mcp.handlers import handle_request

        return handle_request(request, actor)
    except (Refusal, RequestDataTooBig, AuthenticationError, OperationalError) as error:
        return problems.handle_error(request, error)


def _check_origin(request: HttpRequest) -> None:
    """Check Origin, as MCP requires against DNS rebinding. A "*" in ALLOWED_HOSTS does not count."""
    if origin := request.headers.get("Origin"):
        host, _ = split_domain_port(origin.partition("://")[2])
        if not validate_host(host, [name for name in settings.ALLOWED_HOSTS if name != "*"]):
            raise Forbidden("The Origin header names a site that is not this server.")


def _caller(request: HttpRequest) -> Actor:
    actor: Actor | None = auth.readers(request)
    if actor is None:
        raise AuthenticationError
    return actor


def _post_only() -> HttpResponse:
    response = problems.problem(405, "Send MCP messages by POST. There is no event stream and no session.")
    response["Allow"] = "POST"
    return response
