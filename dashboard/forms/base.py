from typing import Any

from django import forms


class PlainForm(forms.Form):
    """Its labels end in no colon."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.label_suffix = ""
