"""The options of an import from uploaded files."""

from typing import Any

from django import forms

from memoryreview.ingest.formats import FORMATS
from memoryreview.ingest.text_files import known_encoding
from memoryreview.lib.errors import Invalid
from memoryreview.schemas.episodes import TaskFamilyName
from memoryreview.web.forms.base import PlainForm, ProseField


class OptionsForm(PlainForm):
    family = forms.CharField(
        label="Family",
        required=False,
        help_text="The kind of task, for records that name none. It can be a new family.",
        widget=forms.TextInput({"list": "families", "autocomplete": "off"}),
    )
    family_from = forms.CharField(
        label="Or family from the field", required=False, help_text="Such as metadata.team"
    )
    format = forms.ChoiceField(
        label="Format",
        required=False,
        choices=[("", "Detect automatically"), *((name, each.title) for name, each in FORMATS.items())],
    )
    subject = forms.CharField(
        label="Subject", required=False, help_text="The end user whom a memory store is about."
    )
    whole = forms.BooleanField(
        label="The copy is whole: retire what a memory store no longer has", required=False
    )
    date_order = forms.ChoiceField(
        label="Date order",
        help_text="For dates such as 01/02/2026",
        required=False,
        choices=[("", "Detect automatically"), ("dmy", "Day first"), ("mdy", "Month first")],
    )
    encoding = forms.CharField(
        label="Encoding", required=False, help_text="If letters look wrong: cp1250, gbk…"
    )
    columns = ProseField(
        label="Columns", help_text="If a table's headers are not recognised: task=Question, one on each line."
    )

    def clean_family(self) -> str:
        family: str = self.cleaned_data["family"]
        try:
            return family and TaskFamilyName.read({"family": family}).family
        except Invalid as error:
            raise forms.ValidationError([message for _, message in error.faults]) from error

    def clean_encoding(self) -> str:
        encoding: str = self.cleaned_data["encoding"]
        try:
            if encoding:
                known_encoding(encoding)
        except Invalid as error:
            raise forms.ValidationError(error.message) from error
        return encoding

    def clean_columns(self) -> dict[str, str]:
        pairs = [line.partition("=") for line in self.cleaned_data["columns"].splitlines() if line.strip()]
        if not all(equals for _, equals, _ in pairs):
            raise forms.ValidationError("Write each as FIELD=HEADER, such as task=Question.")
        return {name.strip().lower(): header.strip() for name, _, header in pairs}

    def options(self) -> dict[str, Any]:
        return {name: value for name, value in self.cleaned_or_raise().items() if value not in ("", False)}
