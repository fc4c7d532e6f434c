"""Finds and creates families, and changes their policies."""

import json
from typing import Any

from django.db.models import OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce

from memoryreview.core.access import ADMINS, PEOPLE, Actor
from memoryreview.core.audit.log import write
from memoryreview.lib.errors import Conflict, NotFound, Stale
from memoryreview.lib.text.cleaning import clean_name, digest
from memoryreview.models import Event, Family
from memoryreview.schemas.episodes import TaskFamilyName
from memoryreview.schemas.families import Policy, PolicyPatch


def visible_families(*, actor: Actor) -> QuerySet[Family]:
    actor.require(PEOPLE)
    return actor.scope(Family.objects.all(), family="name")


def get_family(name: str, *, actor: Actor) -> Family:
    family = visible_families(actor=actor).filter(name=clean_name(name)).first()
    if family is None:
        raise NotFound(f"There is no family named {name!r}.")
    return family


def create_family(name: str, description: str | None, *, actor: Actor) -> Family:
    name = TaskFamilyName.read({"family": name}).family
    if visible_families(actor=actor).filter(name=name).exists():
        raise Conflict(f"There is already a family named {name!r}.")
    return change_policy(name, PolicyPatch.read({"description": description}), actor=actor, seen=0)


def with_policy_seq(families: QuerySet[Family]) -> QuerySet[Any]:
    """Annotate `policy_seq`, the last change to the policy. A form sends it back as `seen`."""
    changes = Event.objects.filter(family=OuterRef("pk"), action="family.changed").order_by("-seq")
    return families.annotate(policy_seq=Coalesce(Subquery(changes.values("seq")[:1]), 0))


def _require_policy_unchanged(family: Family, seen: int, patch: PolicyPatch, actor: Actor) -> None:
    """Raise `Stale` if the policy changed after `seen`.

    The actor's own changes, such as from another tab, count only if this patch would overwrite them.
    """
    later = [
        (each.actor, json.loads(each.body)["data"]["fields"])
        for each in Event.objects.filter(family=family.pk, action="family.changed", seq__gt=seen).order_by(
            "seq"
        )
    ]
    if any(name != actor.name or patch.model_fields_set & set(fields) for name, fields in later):
        changes = [(name, f"changed {', '.join(fields).replace('_', ' ') or 'it'}") for name, fields in later]
        raise Stale("policy", changes)


def change_policy(name: str, patch: PolicyPatch, *, actor: Actor, seen: int | None = None) -> Family:
    """Apply the patch. The family is created if needed, so a policy can precede the first episode."""
    actor.require(ADMINS)
    actor.require_family(name)
    with write(actor) as log:
        family = log.family(name)
        if seen is not None:
            _require_policy_unchanged(family, seen, patch, actor)
        before = family.policy
        after = Policy.read(family.settings | patch.model_dump(mode="json", exclude_unset=True))
        changed = [field for field in Policy.model_fields if getattr(before, field) != getattr(after, field)]
        if changed or family._state.adding:
            family.settings, family.policy = after.model_dump(mode="json", exclude_defaults=True), after
            switches = {field: value for field, value in after if field in changed and isinstance(value, int)}
            entry = log.event(
                "family.changed",
                family.pk,
                family,
                fields=changed,
                to=switches,
                policy=digest(family.settings),
            )
            family.reviewed_seq = entry.seq
            family.save(update_fields=["settings", "reviewed_seq"])
    return family
