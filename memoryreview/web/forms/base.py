"""Fields and base classes that the forms share."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from django import forms
from django.http import QueryDict

from memoryreview.lib.errors import Invalid, Refusal
from memoryreview.lib.text.cleaning import clean
from memoryreview.web import timezones


def _newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def split_names(text: str) -> list[str]:
    """Split names that are separated by commas or line breaks."""
    return [
        name.strip()
        for line in text.replace("，", ",").splitlines()
        for name in line.split(",")
        if name.strip()
    ]


class ProseField(forms.CharField):
    """Browsers send CRLF for every line break, which must not count as an edit or reach an agent."""

    def __init__(self, rows: int = 1, **options: Any) -> None:
        super().__init__(required=False, strip=False, widget=forms.Textarea({"rows": rows}), **options)

    def to_python(self, value: Any) -> str:
        return _newlines(clean(value or ""))

    def has_changed(self, initial: Any, data: Any) -> bool:
        return _newlines(initial or "") != self.to_python(data)


class LocalDateTimeField(forms.DateTimeField):
    def __init__(self, **options: Any) -> None:
        widget = forms.DateTimeInput({"type": "datetime-local"}, format="%Y-%m-%dT%H:%M")
        super().__init__(required=False, widget=widget, **options)

    def prepare_value(self, value: Any) -> Any:
        return timezones.to_local(value).replace(tzinfo=None) if isinstance(value, datetime) else value

    def has_changed(self, initial: datetime | None, data: Any) -> bool:
        """Compare with what the field showed, which has no seconds and no offset."""
        return (self.widget.format_value(self.prepare_value(initial)) or "") != (data or "")


class PlainForm(forms.Form):
    use_required_attribute = False

    def cleaned_or_raise(self) -> dict[str, Any]:
        """Return the cleaned data, or raise `Invalid` with every error of the form."""
        faults = [(name, str(error)) for name, errors in self.errors.items() for error in errors]
        if faults:
            raise Invalid(faults[0][1], field=faults[0][0], others=faults[1:])
        return self.cleaned_data

    def add_refusal(self, refusal: Refusal | None) -> None:
        """Add each of a refusal's messages as an error on the field that it names."""
        for path, message in refusal.faults if refusal and self.is_bound else ():
            name = (path or "").removeprefix("edits.").partition(".")[0]
            if name in self.fields and name not in self.errors:
                self.add_error(name, message)


class EditForm(PlainForm):
    """A form that reports only the fields that differ from what the page had shown.

    Those changes are displayed over the current values. After a conflict the form therefore holds both
    people's changes, and sending it again overwrites nothing else.
    """

    def __init__(
        self,
        current: Mapping[str, Any],
        shown: Mapping[str, Any],
        posted: QueryDict,
        *,
        prefix: str | None = None,
        more_fields: Mapping[str, forms.Field] | None = None,
    ) -> None:
        super().__init__({}, prefix=prefix)
        self.fields.update(more_fields or {})
        self.posted = posted
        self.data = {self.add_prefix(name): value for name, value in current.items()}
        self.changed: list[str] = []
        # The current value of each field that someone else has also changed.
        self.contested: dict[str, Any] = {}
        for name, field in self.fields.items() if posted else ():
            key = self.add_prefix(name)
            value = field.widget.value_from_datadict(posted, self.files, key)
            if not field.widget.value_omitted_from_data(posted, self.files, key) and field.has_changed(
                shown.get(name), value
            ):
                self.fill(name, value)
                if current.get(name) != shown.get(name) and field.has_changed(current.get(name), value):
                    self.contested[name] = current.get(name)

    def fill(self, name: str, value: Any) -> None:
        self.data = {**self.data, self.add_prefix(name): value}
        self.changed += [name] * (name not in self.changed)
        self._errors = None

    def changes(self) -> dict[str, Any]:
        values = self.cleaned_or_raise()
        return {name: values[name] for name in self.changed}
