"""A family's daily cap on model tokens, shared by everything that calls a model for it."""

from django.db.models import F
from django.utils import timezone

from memoryreview.models import Family, Spend


def spent_today(family: Family) -> int:
    spend = Spend.objects.filter(family=family, day=timezone.now().date())
    return spend.values_list("tokens", flat=True).first() or 0


def capped(family: Family) -> bool:
    return spent_today(family) >= family.policy.daily_tokens


def spend(family: Family, tokens: int) -> None:
    today, _ = Spend.objects.get_or_create(family=family, day=timezone.now().date())
    Spend.objects.filter(pk=today.pk).update(calls=F("calls") + 1, tokens=F("tokens") + tokens)
