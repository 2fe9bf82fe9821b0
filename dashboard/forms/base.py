"""The base forms, and the fields for text that people type."""

import hashlib
import re
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from gateway.redaction.typed_text import redact_prose, redact_reference

MAX_NOTE_LENGTH = 2000


def digest(warning: str) -> str:
    return hashlib.sha256(warning.encode()).hexdigest()


class ReferenceField(forms.CharField):
    """A ticket reference or an id. Redaction never masks its digits."""

    def widget_attrs(self, widget: forms.Widget) -> dict[str, Any]:
        """Omits `maxlength`, with which a browser would silently cut pasted text short."""
        return {}

    def redact(self, text: str) -> str:
        return redact_reference(text)


class ProseField(ReferenceField):
    """A note or a reason."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(max_length=MAX_NOTE_LENGTH, widget=forms.Textarea({"rows": 2}), **kwargs)

    def to_python(self, value: Any) -> str:
        """Counts a line break as one character, though browsers send two."""
        return re.sub(r"\r\n?", "\n", super().to_python(value) or "")

    def redact(self, text: str) -> str:
        return redact_prose(text)


class PlainForm(forms.Form):
    """The base of every form. Its labels have no trailing colon."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.label_suffix = ""

    @classmethod
    def redact(cls, name: str, text: str) -> str:
        """Returns a field's text as it may be stored."""
        field = cls.base_fields[name]
        return field.redact(text) if isinstance(field, ReferenceField) else redact_reference(text)

    def has_confirmed(self, name: str, warning: str) -> bool:
        """Whether the form was last shown with this warning. If not, notes that it will be now.

        `name` is the hidden field that carries the warning's digest.
        """
        if self.data.get(name) == digest(warning):
            return True
        self.rewrite(name, digest(warning))
        return False

    def rewrite(self, name: str, value: str) -> None:
        """Changes the value that a bound field is rendered with."""
        self.data = self.data.copy()  # type: ignore[attr-defined]
        self.data[name] = value


class RedactingForm(PlainForm):
    """Shows what redaction would hide from typed text, and is valid only when submitted again."""

    redaction_seen = forms.CharField(widget=forms.HiddenInput, required=False)

    def clean(self) -> dict[str, Any]:
        data = self.cleaned_data
        data.pop("redaction_seen", None)
        redacted = {
            name: field.redact(data[name])
            for name, field in self.fields.items()
            if isinstance(field, ReferenceField) and name in data
        }
        changed = {name: text for name, text in redacted.items() if text != data[name]}
        if changed and not self.has_confirmed("redaction_seen", "\n".join(changed.values())):
            for name, text in changed.items():
                self.add_error(name, _redaction_warning(text))
            return data
        return data | changed


def _redaction_warning(text: str) -> ValidationError:
    rule = _("Waybill never keeps a key, a QR payload or what could be an account number.")
    preview = _("This would be saved as: “%(text)s”") % {"text": text}
    next_step = _("Change it, or press the button again to save it like that.")
    return ValidationError([rule, preview, next_step])
