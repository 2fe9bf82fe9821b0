"""The channels in ALERT_URLS. Apprise is loaded only if there are any, since that is slow."""

from functools import cache
from typing import TYPE_CHECKING, Any

from django.conf import settings
from django.core import checks

if TYPE_CHECKING:
    from apprise import Apprise


def channels() -> "list[Apprise]":
    return _parse(settings.ALERT_URLS)[0]


def labels() -> list[str]:
    """The kind of each channel, without its address, which holds secrets."""
    return [str(channel[0].service_name) for channel in channels()]


def send(channel: int, title: str, body: str) -> bool:
    return bool(channels()[channel].notify(title=title, body=body, body_format="text"))


@checks.register("alerts", deploy=True)
def urls_are_understood(**kwargs: Any) -> list[checks.CheckMessage]:
    if _parse(settings.ALERT_URLS)[1]:
        return []
    hint = "Each must be an Apprise URL, such as mailtos://user:password@example.com?to=ops@example.com"
    return [
        checks.Error("ALERT_URLS has a URL that can't be used.", hint=hint, id="dashboard.E001")
    ]


@cache
def _parse(urls: str) -> "tuple[list[Apprise], bool]":
    if not urls:
        return [], True
    from apprise import Apprise

    every = Apprise()
    is_understood = every.add(urls)
    return [Apprise(server) for server in every], is_understood
