"""Writes the command, route and policy reference from the code. Run `python docs/generate.py`."""

import inspect
import json
import os
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import click
import django

from memoryreview.cli import main as command_line
from memoryreview.schemas.families import Policy

REFERENCE = Path(__file__).parent / "reference"
NOTICE = "<!-- Generated from the code by `python docs/generate.py`. Do not edit this page. -->"
# Every list takes these, so api.md describes them once.
PAGING = ("limit", "cursor")

COMMANDS_INTRO = """\
# Commands

- Results go to standard output, and progress to standard error.
- The exit status is 0 for success, 1 for failure and 2 for wrong usage.
- A command that uses the database first creates or [migrates](../how-to/deploy.md#upgrade) it.
- `make run ARGS="--port 9000"` passes options to `serve`.
- `user add`, `token create` and `import` create the `--project` if it is missing, and say so.
- Environment variables are in [Settings](settings.md). Django's own commands are in `manage.py`."""

ROUTES_INTRO = """\
# Routes

Every route is under `/api/v1`. [HTTP API](api.md) has the conventions, errors and limits, and
[Roles](roles.md) says who is who. A running server documents every field at `/api/v1/docs`."""

POLICY_INTRO = """\
# Policy

Each [family](glossary.md) has a policy. An admin changes it under Families › Policy, or with
`PATCH /families/{name}`, where an omitted field keeps its value and null resets it.

For how the fields work together, see [Decisions](decisions.md#automatic-decisions),
[Replay](../explanation/replay.md), [Consolidation](consolidation.md) and [Retention](retention.md)."""


def table_row(cells: Sequence[str]) -> str:
    escaped = (" ".join(cell.split()).replace("|", r"\|") for cell in cells)
    return f"| {' | '.join(escaped)} |"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join([table_row(header), "|---" * len(header) + "|", *map(table_row, rows)])


def code_list(names: Iterable[object]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def command_sections(context: click.Context) -> Iterator[str]:
    """Yields the usage, help and options of a command, or of every command in a group."""
    command = context.command
    if isinstance(command, click.Group):
        for name, child in sorted(command.commands.items()):
            yield from command_sections(click.Context(child, parent=context, info_name=name))
        return
    yield f"## {context.command_path.removeprefix('memoryreview ')}"
    yield f"`{' '.join([context.command_path, *command.collect_usage_pieces(context)])}`"
    for paragraph in inspect.cleandoc(command.help or "").split("\n\n"):
        # Click marks a paragraph that must keep its line breaks with a backspace.
        yield f"```{paragraph[1:]}\n```" if paragraph.startswith("\b") else paragraph
    options = [each.get_help_record(context) for each in command.params if isinstance(each, click.Option)]
    if rows := [(f"`{flags}`", text) for flags, text in filter(None, options)]:
        yield table(("Option", "Meaning"), rows)


def route_sections() -> Iterator[str]:
    """Yields a table of routes for each tag in the OpenAPI schema."""
    # The API imports the models, so it can be loaded only after django.setup().
    from memoryreview.api.root import api

    # OpenAPI has no place for roles, so they are read from each route's authenticator.
    roles = {
        api.get_openapi_operation_id(operation): operation.auth_callbacks[0].roles
        for router in api._get_bound_routers()
        for view in router.path_operations.values()
        for operation in view.operations
    }
    rows_by_tag = defaultdict(list)
    for path, methods in api.get_openapi_schema(path_prefix="/")["paths"].items():
        for method, route in methods.items():
            text = route.get("description") or f"{route['summary'].capitalize()}."
            names = [each["name"] for each in route["parameters"] if each["in"] == "query"]
            if query := [name for name in names if name not in PAGING]:
                text += f" Query: {code_list(query)}."
            row = (f"`{method.upper()} {path}`", ", ".join(roles[route["operationId"]]), text)
            rows_by_tag[route["tags"][0]].append(row)
    for tag, rows in rows_by_tag.items():
        yield f"## {tag}"
        yield table(("Route", "Roles", "Purpose"), rows)


def allowed_values(schema: dict[str, Any]) -> str:
    # An optional field is "any of" its own type and null.
    schema = schema.get("anyOf", [schema])[0]
    if "enum" in schema:
        return code_list(schema["enum"])
    if "maximum" in schema:
        return f"{schema['minimum']:,} to {schema['maximum']:,}"
    return str(schema["type"])


def policy_rows() -> Iterator[Sequence[str]]:
    for name, schema in Policy.model_json_schema()["properties"].items():
        default = json.dumps(Policy.model_fields[name].default)
        meaning = f"**{schema['title']}.** {schema['description']}"
        yield f"`{name}`", f"`{default}`", allowed_values(schema), meaning


def pages() -> dict[Path, str]:
    """Returns the text of each generated page, by its path."""
    root = click.Context(command_line, info_name="memoryreview")
    sections = {
        "commands.md": [COMMANDS_INTRO, *command_sections(root)],
        "routes.md": [ROUTES_INTRO, *route_sections()],
        "policy.md": [POLICY_INTRO, table(("Field", "Default", "Values", "Meaning"), policy_rows())],
    }
    return {REFERENCE / name: "\n\n".join([NOTICE, *parts]) + "\n" for name, parts in sections.items()}


if __name__ == "__main__":
    # Loading the settings may write a secret key, which should not land in a real data folder.
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(DJANGO_SETTINGS_MODULE="memoryreview.settings", MEMORYREVIEW_HOME=home)
        django.setup()
        for page, content in pages().items():
            page.write_text(content, encoding="utf-8")
