"""Serializes a study for the API and the command line."""

from typing import Any

from django.conf import settings
from django.urls import reverse

from memoryreview.models import Event, Study, Version
from memoryreview.studies import summary
from memoryreview.vocabulary import Progress


def serialize_study(study: Study) -> dict[str, Any]:
    replay, alarm = study.replay, getattr(study, "alarm", None)
    return {
        **{
            name: getattr(study, name)
            for name in ("id", "kind", "trigger", "good", "bad", "actor", "created_at")
        },
        "family": study.family.name,
        "state": Progress.RUNNING if replay.unfinished else replay.state,
        "message": summary.message(study),
        "steps": len(study.report.readings),
        **study.report.model_dump(mode="json"),
        "culprit": study.culprit and _culprit(study, study.culprit),
        "alarm": alarm and {"open": alarm.open, "proposal": alarm.proposal_id},
        "url": settings.PUBLIC_URL + reverse("study", args=[study.project.name, study.family.name, study.pk]),
    }


def links(study: Study, version: Version) -> dict[str, str]:
    """Return the paths to the version's diff, its blast radius, and the page that reverts it."""
    args, before = [study.project.name, version.memory_id], version.number - 1
    # With nothing before it to go back to, a memory that has moved on can only be retired.
    from_the_start = {"do": "revert" if version.memory.current_id == version.pk else "retire"}
    return {
        "diff": reverse("memory", args=args, query={"version": version.number, "from": before}),
        "reach": reverse("reach", args=args, query={"version": version.number}),
        "revert": reverse(
            "memory", args=args, query={"do": "revert", "to": before} if before else from_the_start
        ),
    }


def _culprit(study: Study, version: Version) -> dict[str, Any]:
    event = Event.objects.only("action").get(project=study.project_id, seq=version.seq)
    return {
        "seq": version.seq,
        "action": event.action,
        "at": version.created_at,
        "reviewer": version.actor,
        "memory": version.memory_id,
        "version": version.number,
        "proposal": version.decision.proposal_id,
        "links": {name: settings.PUBLIC_URL + path for name, path in links(study, version).items()},
    }
