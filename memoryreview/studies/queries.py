"""Looks up studies and alarms."""

from django.db.models import QuerySet

from memoryreview.core.access import PEOPLE, Actor
from memoryreview.lib.errors import NotFound
from memoryreview.lib.text.cleaning import clean
from memoryreview.models import Alarm, Family, Study
from memoryreview.schemas.studies import StudyKind
from memoryreview.vocabulary import UNFINISHED, Progress


def visible_studies(*, actor: Actor) -> QuerySet[Study]:
    actor.require(PEOPLE)
    return actor.scope(Study.objects.select_related("project", "family", "replay", "alarm"))


def get_study(study_id: str, *, actor: Actor) -> Study:
    study = visible_studies(actor=actor).filter(pk=clean(study_id)).first()
    if study is None:
        raise NotFound("There is no such study.")
    return study


def in_line(family: Family) -> QuerySet[Study]:
    """Return the family's unfinished studies, those that a reviewer asked for first."""
    unfinished = Study.objects.filter(family=family, replay__state__in=UNFINISHED)
    return unfinished.select_related("family", "replay").order_by("-replay__asked", "seq")


def last_begun(family: Family) -> Study | None:
    """Return the newest curve, finished or not."""
    return family.studies.filter(kind=StudyKind.CURVE).select_related("replay").order_by("-seq").first()


def last_curve(family: Family) -> Study | None:
    """Return the newest finished curve."""
    curves = family.studies.filter(kind=StudyKind.CURVE, replay__state=Progress.DONE)
    return curves.select_related("replay").order_by("-seq").first()


def open_alarm(family: Family) -> Alarm | None:
    return family.alarms.filter(open=True).select_related("study", "proposal").first()
