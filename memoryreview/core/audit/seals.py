"""Seals: the two hashes by which an event proves a row unchanged. Stored logs depend on every detail here."""

import hashlib
import hmac
from datetime import UTC, datetime
from functools import cache
from typing import Any

from django.apps import apps
from django.db.models import FloatField

from memoryreview.lib.text.cleaning import canonical, digest
from memoryreview.models import Sealed


def sealed_models() -> list[type[Sealed]]:
    return [model for model in apps.get_app_config("memoryreview").get_models() if issubclass(model, Sealed)]


def row_name(row: Sealed) -> str:
    return f"{row._meta.model_name}:{row.pk}"


def link_hash(previous: str, body: str) -> str:
    return hashlib.sha256((previous + body).encode()).hexdigest()


def public_hash(row: Sealed) -> str:
    """Hash the columns that survive erasure: ids, numbers, the actor and the time."""
    return digest(_values(row, _fact_columns(type(row))))


def private_hash(row: Sealed) -> str | None:
    """Hash the private columns with the row's salt. Without the salt, even a short text is unguessable."""
    if not row.private or row.salt is None:
        return None
    return hmac.new(row.salt.encode(), canonical(_values(row, row.private)), "sha256").hexdigest()


@cache
def _fact_columns(model: type[Sealed]) -> tuple[str, ...]:
    uncovered = {*model.private, *model.mutable, "salt", "erased_seq"}
    return tuple(field.attname for field in model._meta.fields if field.name not in uncovered)


@cache
def _float_columns(model: type[Sealed]) -> frozenset[str]:
    return frozenset(field.name for field in model._meta.fields if isinstance(field, FloatField))


def _values(row: Sealed, columns: tuple[str, ...]) -> dict[str, Any]:
    floats = _float_columns(type(row))
    values = {}
    for column in columns:
        if (value := getattr(row, column)) is None:
            continue
        if isinstance(value, datetime):
            values[column] = value.astimezone(UTC).isoformat()
        else:
            # Adding 0.0 turns 1 into 1.0 and -0.0 into 0.0, as a database would.
            values[column] = value + 0.0 if column in floats else value
    return values
