"""The forms for writing a lesson, and for limiting what a drafting run reads."""

from datetime import datetime
from typing import Any

from django import forms
from django.utils import timezone

from memoryreview.vocabulary import Outcome
from memoryreview.web.forms.base import LocalDateTimeField, PlainForm, ProseField
from memoryreview.web.labels import CONFIDENCES, FIELDS


class LessonForm(PlainForm):
    text = ProseField(5, label="The lesson", help_text="Say what to do, so that it can be followed alone.")
    applies_when = ProseField(
        label=FIELDS["applies_when"], help_text="The request or situation that it is for."
    )
    not_when = ProseField(label=FIELDS["not_when"], help_text="Optional.")
    confidence = forms.TypedChoiceField(label=FIELDS["confidence"], choices=CONFIDENCES, coerce=float)
    subject = forms.ChoiceField(label="Who gets it", required=False)

    def __init__(self, data: dict[str, Any], subjects: list[str]) -> None:
        super().__init__({"confidence": "0.6"} | data)
        only = [(subject, f"Only {subject}") for subject in subjects]
        self.fields["subject"].choices = [("", "Everyone"), *only]  # type: ignore[attr-defined]

    def wording(self) -> dict[str, Any]:
        values = {
            name: each.strip() if isinstance(each, str) else each
            for name, each in self.cleaned_or_raise().items()
        }
        return {name: value for name, value in values.items() if value}


class SelectionForm(PlainForm):
    since = LocalDateTimeField(label=FIELDS["since"])
    until = LocalDateTimeField(label=FIELDS["until"])
    outcome = forms.ChoiceField(
        label="Outcome",
        required=False,
        choices=[("", "Any"), *((each, each.capitalize()) for each in Outcome)],
    )
    pattern = forms.CharField(required=False, widget=forms.HiddenInput)

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.fields["since"].help_text = timezone.get_current_timezone_name()

    def limits(self) -> dict[str, Any]:
        """Return the fields of a `Selection`. The episodes are ticked in the list of episodes."""
        given = self.cleaned_or_raise() | {"episodes": self.data.getlist("id")}  # type: ignore[attr-defined]
        return {
            name: value.isoformat() if isinstance(value, datetime) else value
            for name, value in given.items()
            if value
        }
