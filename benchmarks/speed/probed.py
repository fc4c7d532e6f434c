"""The product's WSGI application, with a bare view beside the API, and each response's count of queries."""

import os
from collections.abc import Callable
from typing import Any

from django.db import connection
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.urls import path
from django.views.decorators.csrf import csrf_exempt

from memoryreview import wsgi

# isort: split
from memoryreview import urls
from memoryreview.serving.front import Front


@csrf_exempt
def bare(request: HttpRequest) -> HttpResponse:
    return JsonResponse({"read": len(request.body)})


def counting(environ: dict[str, Any], start_response: Callable[..., Any]) -> Any:
    queries = []

    def note(execute: Callable[..., Any], *arguments: Any) -> Any:
        queries.append(None)
        return execute(*arguments)

    def start(status: str, headers: list[tuple[str, str]]) -> Any:
        return start_response(status, [*headers, ("Queries", str(len(queries)))])

    with connection.execute_wrapper(note):
        return wsgi.application(environ, start)


# The bare view goes first, so that URL resolution adds the least to it.
urls.urlpatterns[:0] = [path("api/bare", bare), path("bare", bare)]
application = Front(counting if os.environ.get("COUNT_QUERIES") else wsgi.application)
