"""The channels in ALERT_URLS. Apprise is loaded only if there are any, since that is slow."""

from functools import cache
from typing import TYPE_CHECKING, Any

from django.conf import settings
from django.core import checks

from deliveries.models import Notice

if TYPE_CHECKING:
    from apprise import Apprise

Kind = Notice.Kind

# With its retries and its parts, which a URL may ask for. It must end within the outbox's lease.
SEND_SECONDS = 60
# Services colour, sound and page by these. Any other notice is a warning.
SEVERITIES = {
    "failure": (
        Kind.DOWN,
        Kind.RUNG,
        Kind.DISABLE_SOON,
        Kind.DISABLED,
        Kind.GONE,
        Kind.MIRROR_STALE,
        Kind.CREDENTIAL_LAPSED,
        Kind.TRAIL_BROKEN,
    ),
    "success": (Kind.ALL_CLEAR, Kind.MIRROR_FRESH),
    "info": (Kind.REPLAY_WAITING, Kind.TEST),
}


def channels() -> "list[Apprise]":
    return _parse(settings.ALERT_URLS)[0]


def labels() -> list[str]:
    """The kind of each channel, without its address, which holds secrets."""
    return [str(channel[0].service_name) for channel in channels()]


def send(channel: int, kind: str, title: str, body: str) -> bool:
    severity = next((name for name, kinds in SEVERITIES.items() if kind in kinds), "warning")
    result = channels()[channel].notify(
        title=title, body=body, body_format="text", notify_type=severity, timeout=SEND_SECONDS
    )
    return bool(result)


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
    from apprise import Apprise, AppriseAsset, OverflowMode

    # A redirect turns the POST into a GET with no alert in it, whose 200 would count as sent.
    every = Apprise(asset=AppriseAsset(app_id="Waybill", app_desc="Waybill", http_redirects=False))
    is_understood = every.add(urls)
    for server in every:
        # A service refuses what is too long for it, and that alert would hold up all the others.
        if server.overflow_mode == OverflowMode.UPSTREAM:
            server.overflow_mode = OverflowMode.SPLIT
    return [Apprise(server) for server in every], is_understood
