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
    """Names that were typed with commas or line breaks between them."""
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
        """By what the field showed, which has no seconds and no offset."""
        return (self.widget.format_value(self.prepare_value(initial)) or "") != (data or "")


class PlainForm(forms.Form):
    use_required_attribute = False

    def checked(self) -> dict[str, Any]:
        faults = [(name, str(error)) for name, errors in self.errors.items() for error in errors]
        if faults:
            raise Invalid(faults[0][1], field=faults[0][0], others=faults[1:])
        return self.cleaned_data

    def mark(self, refusal: Refusal | None) -> None:
        """Shows each of a refusal's faults beside the field that it names."""
        for path, message in refusal.faults if refusal and self.is_bound else ():
            name = (path or "").removeprefix("edits.").partition(".")[0]
            if name in self.fields and name not in self.errors:
                self.add_error(name, message)


class EditForm(PlainForm):
    """Reports only the fields that differ from what the page had shown.

    It displays those on top of the current values. So after a conflict it holds this person's changes and the
    other's, and sending it again overwrites nothing else.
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
        # For each field that someone else has changed too, its value now.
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
        values = self.checked()
        return {name: values[name] for name in self.changed}
