"""Sending through Apprise, which is slow to import and so is imported only when needed."""

import logging
from functools import cache
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

from django.core import checks

from dashboard.alerts import addresses, failures, topics
from dashboard.alerts.failures import Failure, Reason
from dashboard.models import Alert

if TYPE_CHECKING:
    from apprise import NotifyBase

Action = Alert.Action

EXAMPLE_URL = "mailtos://user:password@example.com?to=ops@example.com"
# Covers the retries and message parts that a URL may ask for. Must be below the outbox's lease.
SEND_TIMEOUT = 60
# The services that keep incidents, each with the URL option that carries the incident's key.
KEY_OPTIONS = {
    **dict.fromkeys(["opsgenie", "jira", "amonit"], "alias"),
    **dict.fromkeys(["splunk", "victorops"], "entity_id"),
    **dict.fromkeys(["pagerduty", "pagertree", "firehydrant", "ilert", "incidentio"], "dedup"),
    **dict.fromkeys(["goalert", "goalerts", "opsimate", "opsimates"], "dedup"),
    **dict.fromkeys(["signl4", "squadcast", "teampager"], "dedup"),
}
MATCHES_BY_TITLE = {"pagerduty", "opsgenie", "jira"}
# Apprise finds these services' alerts by ids in its store. Without the ids, it sends nothing and
# reports success.
USES_STORE = {"opsgenie", "jira"}
STORE_ACTIONS: dict[str, str] = {Action.OPEN: "new", Action.UPDATE: "note", Action.RESOLVE: "close"}


def is_usable(url: str) -> bool:
    return _service(url) is not None


def name(url: str) -> str:
    """Returns the service's name, such as Slack, and nothing of its URL, which holds secrets."""
    service = _service(url)
    return "?" if service is None else str(service.service_name)


def keeps_incidents(url: str) -> bool:
    return _scheme(url) in KEY_OPTIONS


def send(url: str, alert: Alert, body: str, *, opener: Alert) -> Failure | None:
    """Sends the alert on the incident that `opener` opened, and sets `opener.store`, unsaved."""
    service, scheme = _service(url), _scheme(url)
    if service is not None and scheme in KEY_OPTIONS:
        options = _incident_options(scheme, opener.incident_key, alert.action)
        # If an option appears twice in a URL, Apprise uses the later value.
        service = _load(f"{_normal_url(url)}&{urlencode(options)}")
    if service is None:
        return Failure(Reason.BAD_URL)

    title, severity = alert.title, topics.severity(alert.notice)
    if scheme in KEY_OPTIONS and alert.action == Action.RESOLVE:
        severity = "success"
    if scheme in MATCHES_BY_TITLE and alert.action != Action.OPEN:
        title, body = opener.title, f"{alert.title}\n{body}"
    if scheme not in USES_STORE:
        return _notify(service, title, body, severity)

    # Apprise's own store is a folder on one machine. The alert's row is shared by every worker.
    for key, value in opener.store.items():
        service.store.set(key, value)
    failure = _notify(service, title, body, severity)
    opener.store = {key: service.store.get(key) for key in service.store.keys()}  # noqa: SIM118
    return failure


def _incident_options(scheme: str, incident_key: str, action: str) -> dict[str, str]:
    options = {KEY_OPTIONS[scheme]: incident_key, "action": "map"}
    if scheme in USES_STORE:
        # Unbatched, each responder's alert would be dropped as a duplicate of the first one's.
        options |= {"action": STORE_ACTIONS[action], "batch": "yes", "overflow": "truncate"}
    return options


def _notify(service: "NotifyBase", title: str, body: str, severity: str) -> Failure | None:
    from apprise import Apprise

    with Apprise(service).notify(
        title=title,
        body=body,
        body_format="text",
        notify_type=severity,
        timeout=SEND_TIMEOUT,
        log_level=logging.DEBUG,
    ) as result:
        log = "\n".join(entry.message for entry in result.logs())
        # The attempts are checked because ?optional=yes always makes the result a success.
        is_accepted = any(attempt for each in result for attempt in each)
    failure = failures.from_log(log)
    return None if is_accepted and failure.reason != Reason.NO_RECIPIENT else failure


def _scheme(url: str) -> str:
    return _normal_url(url).partition("://")[0]


@cache
def _normal_url(url: str) -> str:
    """Returns the URL as Apprise writes it, which gives an https:// URL its service's scheme."""
    service = _service(url)
    return "" if service is None else str(service.url())  # type: ignore[no-untyped-call]


@cache
def _service(url: str) -> "NotifyBase | None":
    return _load(url)


def _load(url: str) -> "NotifyBase | None":
    # Apprise reports a failure's cause only in its log, partly at the debug level.
    logger = logging.getLogger("apprise")
    logger.addFilter(failures.redact_log_record)
    logger.propagate = False
    logger.setLevel(logging.DEBUG)

    service = _instantiate(url)
    # "upstream" leaves a long message to the service, which would refuse it.
    if service is not None and service.url_parameters()["overflow"] == "upstream":
        return _instantiate(url, overflow="split")
    return service


def _instantiate(url: str, **options: str) -> "NotifyBase | None":
    from apprise import Apprise, AppriseAsset, plugins

    parsed = plugins.url_to_dict(url)  # type: ignore[no-untyped-call]
    if parsed is None:
        return None
    asset = AppriseAsset(app_id="Waybill", app_desc="Waybill")
    # A redirect turns the POST into a GET without the alert, whose 200 would count as sent.
    return Apprise.instantiate({**parsed, **options, "redirect": False}, asset=asset)


@checks.register("alerts", deploy=True)
def check_alert_urls(**kwargs: Any) -> list[checks.CheckMessage]:
    errors: list[checks.CheckMessage] = []
    for number, address in enumerate(addresses.listed(), start=1):
        if is_usable(address.url):
            continue
        hint = f"Each must be an Apprise URL, such as {EXAMPLE_URL}"
        if address.url.lower().startswith("msteams://"):
            hint = "Apprise no longer has msteams://. Make a Teams workflow, and use workflows://."
        message = f"ALERT_URLS has a URL that can't be used: number {number}."
        errors.append(checks.Error(message, hint=hint, id="dashboard.E001"))
    return errors
