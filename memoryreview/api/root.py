from typing import Any

import pydantic_core
from django.http import HttpRequest
from ninja import NinjaAPI
from ninja.openapi.docs import Swagger
from ninja.openapi.schema import OpenAPISchema
from ninja.parser import Parser
from ninja.renderers import JSONRenderer

from memoryreview.api import (
    audit,
    auth,
    consolidations,
    episodes,
    erasures,
    families,
    imports,
    incidents,
    memories,
    patterns,
    problems,
    promotions,
    proposals,
    recall,
    replays,
    sessions,
    stores,
    studies,
    token,
    trials,
)
from memoryreview.lib.text.cleaning import parse_body

_DESCRIPTION = """\
Record episodes, propose lessons, and recall the ones that people approved.

Send `Authorization: Bearer TOKEN`; the token decides the project. Create one under Settings, or with
`memoryreview token create --role agent`. Errors are RFC 9457 problem JSON, and a refused request
changes nothing.
"""


class CleaningParser(Parser):
    def parse_body(self, request: HttpRequest) -> Any:
        return parse_body(request.body)


class ExactRenderer(JSONRenderer):
    """Keeps microseconds. Django's encoder drops them, which would break an event's `at` as an `as_of`."""

    def render(self, request: HttpRequest, data: Any, *, response_status: int) -> bytes:
        return pydantic_core.to_json(data)


class API(NinjaAPI):
    def get_openapi_schema(self, **options: Any) -> OpenAPISchema:
        schema = super().get_openapi_schema(**options)
        schema["components"]["schemas"]["Problem"] = problems.Problem.model_json_schema()
        content = {problems.CONTENT_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
        for path in schema["paths"].values():
            for operation in path.values():
                operation["responses"]["4XX"] = {"description": "Refused", "content": content}
        return schema

    def get_openapi_operation_id(self, operation: Any) -> str:
        return str(operation.view_func.__name__)


api = API(
    title="memoryreview",
    version="1",
    description=_DESCRIPTION,
    urls_namespace="api",
    # The strictest role is the default, so a route that forgets `auth=` is open to admins only.
    auth=auth.admins,
    parser=CleaningParser(),
    renderer=ExactRenderer(),
    docs=Swagger(settings={"validatorUrl": None, "defaultModelsExpandDepth": 0}),
)
for handled in problems.HANDLED:
    api.add_exception_handler(handled, problems.handle_error)
for module in (
    recall,
    episodes,
    proposals,
    sessions,
    memories,
    families,
    replays,
    studies,
    trials,
    incidents,
    erasures,
    imports,
    stores,
    promotions,
    token,
    patterns,
    consolidations,
    audit,
):
    api.add_router("", module.router)
