"""`/mcp`: who may call it, and from where. The protocol itself is the SDK's."""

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


# Only a bearer token opens it, and a browser never adds one unasked.
@csrf_exempt
def endpoint(request: HttpRequest) -> HttpResponse:
    try:
        _check_origin(request)
        actor = _caller(request)
        if request.method != "POST":
            return _post_only()
        # Here, so that a process that no MCP client calls never loads the SDK.
        from memoryreview.api.mcp.exchange import exchange

        return exchange(request, actor)
    except (Refusal, RequestDataTooBig, AuthenticationError, OperationalError) as error:
        return problems.answer(request, error)


def _check_origin(request: HttpRequest) -> None:
    """MCP asks for this against DNS rebinding, so "*" does not count. Django has already checked Host."""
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
