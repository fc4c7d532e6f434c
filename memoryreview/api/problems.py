"""Every failure under /api/ is RFC 9457 problem JSON."""

import logging
from collections.abc import Callable
from http import HTTPStatus

from django.core.exceptions import RequestDataTooBig
from django.db import OperationalError
from django.http import HttpRequest, HttpResponse, JsonResponse
from ninja.errors import AuthenticationError, HttpError, ValidationError
from pydantic import BaseModel

from memoryreview.lib import limits
from memoryreview.lib.errors import Invalid, Refusal, TooLarge, TooMany, Unauthenticated, Unavailable
from memoryreview.schemas.base import refusal_for

logger = logging.getLogger(__name__)

CONTENT_TYPE = "application/problem+json"
_DETAILS = {
    400: "The request is malformed, or its Host header is not this server's.",
    404: "There is no such route. Routes have no trailing slash; see /api/v1/docs.",
    405: "This route does not take that method.",
    500: "The server failed, and has logged why.",
}


class Problem(BaseModel):
    type: str
    title: str
    status: int
    detail: str
    field: str | None = None


def problem(status: int, detail: str, field: str | None = None) -> HttpResponse:
    body = Problem(
        type="about:blank", title=HTTPStatus(status).phrase, status=status, detail=detail, field=field
    )
    response = JsonResponse(body.model_dump(), status=status, content_type=CONTENT_TYPE)
    if status == HTTPStatus.UNAUTHORIZED:
        response["WWW-Authenticate"] = "Bearer"
    return response


def handle_error(request: HttpRequest, error: Exception | type[Exception]) -> HttpResponse:
    return problem_for(error)


def problem_for(error: object) -> HttpResponse:
    refusal = _as_refusal(error)
    response = problem(refusal.status, str(refusal), refusal.field)
    if isinstance(refusal, TooMany):
        response["Retry-After"] = refusal.retry_after
    return response


HANDLED = (Refusal, RequestDataTooBig, ValidationError, HttpError, OperationalError)


def _as_refusal(error: object) -> Refusal:
    match error:
        case Refusal():
            return error
        case RequestDataTooBig():
            return TooLarge(f"The request is larger than {limits.REQUEST_BYTES // limits.MB} MB.")
        case OperationalError():
            logger.error("The database failed.", exc_info=error)
            return Unavailable("The database is full, busy or out of reach. Send the request again later.")
        case AuthenticationError():
            return Unauthenticated("Send a token in the header: Authorization: Bearer TOKEN")
        case ValidationError(errors=[{"loc": ("body", "body"), "type": "missing" | "model_type"}]):
            return Invalid("The body must be a JSON object.")
        case ValidationError():
            return refusal_for([fault | {"loc": _within_input(fault["loc"])} for fault in error.errors])
        case HttpError(__cause__=Refusal() as cause):
            return cause
    return Invalid(str(error))


def _within_input(location: tuple[str | int, ...]) -> tuple[str | int, ...]:
    """Strip the request part and the view's argument name from the start of ninja's error location."""
    _, *rest = location
    return tuple(rest[1:] if rest and rest[0] in ("body", "wanted") else rest)


def problem_middleware(
    get_response: Callable[[HttpRequest], HttpResponse],
) -> Callable[[HttpRequest], HttpResponse]:
    """Turn the error responses that Django makes itself, outside any route, into problem JSON."""

    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        status = response.status_code
        if (
            status not in _DETAILS
            or not request.path.startswith("/api/")
            or response["Content-Type"] == CONTENT_TYPE
        ):
            return response
        replacement = problem(status, _DETAILS[status])
        if "Allow" in response:
            replacement["Allow"] = response["Allow"]
        return replacement

    return middleware
