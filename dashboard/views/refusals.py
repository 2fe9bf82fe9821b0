"""Telling a person why a small form or a service said no."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.contrib import messages
from django.core.exceptions import ValidationError
from django.forms import Form
from django.http import HttpRequest


@contextmanager
def reporting(request: HttpRequest, success: str = "") -> Iterator[None]:
    """A service's refusal becomes a message on the next page."""
    try:
        yield
    except ValidationError as error:
        messages.error(request, " ".join(error.messages))
    else:
        if success:
            messages.success(request, success)


def cleaned(form: Form) -> dict[str, Any]:
    """For the small forms that have no page of their own on which to show an error."""
    if not form.is_valid():
        raise ValidationError([str(error) for errors in form.errors.values() for error in errors])
    return form.cleaned_data
