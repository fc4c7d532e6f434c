"""Schemathesis on every route. Its requests are given real ids, or nearly all would end at a 404."""

import json
from collections import Counter
from urllib.parse import parse_qsl

import pytest
import schemathesis
from django.core.handlers.wsgi import WSGIHandler
from django.db import connection
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import content_type_conformance, response_schema_conformance

from memoryreview.api.root import api
from tests.api.test_access import ROUTES, request_for
from tests.fuzz import SEED, TIMES

CHECKS = [not_a_server_error, content_type_conformance, response_schema_conformance]


@pytest.fixture(scope="module")
def schema():
    described = json.loads(json.dumps(api.get_openapi_schema()))
    # Or a share of the requests would go to leaving the token out.
    for operations in described["paths"].values():
        for operation in operations.values():
            del operation["security"]
    schema = schemathesis.openapi.from_dict(described)
    schema.app = WSGIHandler()
    return schema


@pytest.fixture
def open_connection(monkeypatch):
    """Or the end of a request would close the test's transaction."""
    monkeypatch.setattr(connection, "close_if_unusable_or_obsolete", lambda: None)


def mixed(generated, sound, chance):
    """Anything from the generated fields alone to a sound request with one of them added."""
    if not isinstance(generated, dict) or chance.random() < 0.2:
        return generated
    names = sorted(generated.keys() - sound.keys() if chance.random() < 0.6 else generated)
    kept = chance.sample(names, min(len(names), chance.choice([1, 1, 2, 4])))
    return sound | {name: generated[name] for name in kept}


@pytest.mark.parametrize("route", ROUTES)
def test_no_request_fails_the_server_or_the_log(
    world, schema, attempt, open_connection, route, record_property
):
    world.episode(key="run-1")
    roles, template = ROUTES[route][0], route.split()[1]
    caller = world.runner if "runner" in roles else world.agent if "withdraw" in route else world.admin
    method, address, body = request_for(route, world, caller)
    path, _, query = address.partition("?")
    named = {
        part[1:-1]: real
        for part, real in zip(template.split("/"), path.split("/"), strict=True)
        if "{" in part
    }
    operation, statuses, seq = schema[f"/api/v1{template}"][method], Counter(), world.seq
    cases = st.one_of(
        operation.as_strategy(mode) for mode in schemathesis.GenerationMode if can(operation, mode)
    )

    @seed(SEED)
    @settings(
        max_examples=5 * TIMES,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(cases, st.randoms(use_true_random=True))
    def send(case, chance):
        case.path_parameters = mixed(case.path_parameters, named, chance) | (
            named if chance.random() < 0.9 else {}
        )
        case.query = mixed(case.query, dict(parse_qsl(query)), chance)
        case.body = mixed(case.body, body or {}, chance)
        case.headers["Authorization"] = f"Bearer {caller.token}"
        with attempt():
            statuses[case.call_and_validate(checks=CHECKS).status_code] += 1
            assert world.seq == seq or world.fault() is None

    send()
    record_property("statuses", dict(statuses))
    assert statuses.total() and 401 not in statuses


def can(operation, mode):
    """A route that takes nothing cannot be sent anything wrong."""
    return mode.is_positive or bool(operation.body or operation.query or operation.path_parameters)
