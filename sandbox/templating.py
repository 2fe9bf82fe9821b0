"""The Jinja2 environment of the sandbox's pages."""

from typing import Any

from django.template.defaultfilters import date
from django.urls import reverse
from django.utils.timesince import timesince
from django.utils.timezone import localtime
from jinja2 import Environment, StrictUndefined


def environment(**options: Any) -> Environment:
    """Builds the environment for Django's backend, which turns autoescaping on."""
    options["undefined"] = StrictUndefined
    env = Environment(**options)  # noqa: S701
    env.globals["url"] = lambda route, *args: reverse(route, args=args)
    env.filters.update(date=date, localtime=localtime, timesince=timesince)
    return env
