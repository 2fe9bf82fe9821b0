"""Checks of our own side: settings, database, broker, workers, sign-in provider and alerts."""

from datetime import datetime
from pathlib import Path

import redis
from django.conf import settings
from django.core import checks
from django.db import Error, connection

from accounts import credentials
from accounts.sign_in import provider
from dashboard.alerts import channels
from dashboard.doctor.findings import Finding, failed, passed, unsure
from dashboard.models import Heartbeat
from dashboard.status import unapplied_migrations
from dashboard.ui import times
from deliveries.mirror import account

BROKER_TIMEOUT = 3
CONNECT = "Have an admin connect it on the System page."
SEND_A_TEST = "Have an admin send a test alert from the System page."


def required_settings() -> Finding:
    # Shell commands need no provider, so only a partly configured provider is an error.
    has_provider = settings.OIDC_ISSUER or settings.OIDC_CLIENT_ID or settings.OIDC_CLIENT_SECRET
    tags = ["gateway", "alerts", *(["oidc"] if has_provider else [])]
    if problems := checks.run_checks(tags=tags, include_deployment_checks=True):
        hints = dict.fromkeys(problem.hint or "" for problem in problems)
        return failed(" ".join(sorted(problem.msg for problem in problems)), "\n".join(hints))
    return passed(f"The gateway is {settings.GATEWAY_URL}.")


def database() -> Finding:
    name, is_sqlite = settings.DATABASES["default"]["NAME"], connection.vendor == "sqlite"
    # Checked first, because connecting would create the file.
    if is_sqlite and not Path(name).exists():
        return failed(
            f"There is no database at {name}.",
            "Run `waybill migrate`, or correct WAYBILL_DATA_DIR or DATABASE_URL.",
        )
    try:
        unapplied = unapplied_migrations()
    except Error as error:
        reason = str(error).partition("\n")[0]
        return failed(f"The database can't be used: {reason}", "Check DATABASE_URL.")
    if unapplied:
        return failed(f"Migrations not yet applied: {unapplied}.", "Run `waybill migrate`.")
    return passed(f"{'SQLite' if is_sqlite else 'PostgreSQL'}, fully migrated.")


def broker() -> Finding:
    if not settings.REDIS_URL:
        return passed("None is needed: `waybill serve` does the background work itself.")
    try:
        with redis.Redis.from_url(
            settings.REDIS_URL,
            socket_timeout=BROKER_TIMEOUT,
            socket_connect_timeout=BROKER_TIMEOUT,
        ) as server:
            server.ping()
    except (redis.RedisError, ValueError) as error:
        return failed(f"Redis does not answer: {error}", "Start it, or correct REDIS_URL.")
    return passed("Redis answers.")


def beat(now: datetime) -> Finding:
    start = (
        "Start the Procfile's workers and beat." if settings.REDIS_URL else "Run `waybill serve`."
    )
    last = Heartbeat.objects.order_by("at").last()
    if last is None:
        return unsure("Waybill has not yet run against this database.", start)
    text = f"Its last tick reached a worker {times.age(last.at, now)}."
    if Heartbeat.silent_queues(now) == settings.TASK_QUEUES:
        return failed(f"{text} Beat has stopped, or the worker of the chores queue has.", start)
    return passed(text)


def workers(now: datetime) -> Finding:
    silent = Heartbeat.silent_queues(now)
    if silent == settings.TASK_QUEUES:
        return unsure("With no tick from beat, a worker has nothing to answer.")
    if silent:
        return failed(
            f"No worker answers on: {', '.join(silent)}.",
            f"Start `celery -A config worker -Q {','.join(silent)}`.",
        )
    return passed(f"One answers on each queue: {', '.join(settings.TASK_QUEUES)}.")


def discovery() -> Finding:
    if not settings.OIDC_ISSUER:
        return unsure(
            "No provider is named. Shell commands work without one, and the pages do not.",
            "Set OIDC_ISSUER, OIDC_CLIENT_ID and OIDC_CLIENT_SECRET.",
        )
    try:
        offers = provider.configuration()
    except provider.SignInError as error:
        return failed(str(error), "Check OIDC_ISSUER.")

    def lacks(key: str, wanted: list[str]) -> bool:
        """Whether the provider publishes this optional list, and it has none of `wanted`."""
        return bool(wanted and offers.get(key)) and not any(each in offers[key] for each in wanted)

    if lacks("id_token_signing_alg_values_supported", provider.ALGORITHMS):
        return failed("It signs ID tokens with no public-key algorithm.", "Have it use RS256.")
    if lacks("acr_values_supported", settings.STEP_UP_ACR.split()):
        offered = ", ".join(map(str, offers["acr_values_supported"]))
        return failed(
            f"It does not offer the acr {settings.STEP_UP_ACR}.",
            f"Set STEP_UP_ACR to the strongest of: {offered}.",
        )
    if lacks("scopes_supported", ["offline_access"]):
        return unsure(
            "It does not list offline_access, by which the mirror outlives a sign-out.",
            "Allow that scope for OIDC_CLIENT_ID.",
        )
    return passed(f"{settings.OIDC_ISSUER} describes itself fully.")


def same_account() -> Finding:
    if others := account.other_endpoints():
        return failed(
            f"This database has mirrored {', '.join(others)}, and none of GATEWAY_ENDPOINTS. "
            "It may belong to another gateway account, so nothing is mirrored.",
            "For another account, use a new database: set DATABASE_URL or WAYBILL_DATA_DIR.\n"
            "For the same account, run `waybill confirmaccount`.",
        )
    return passed("Nothing in this database shows it to be another account's.")


def mirror_connection(now: datetime) -> Finding:
    grant = credentials.of_mirror().first()
    if grant is None:
        return unsure("It is not connected, so only `waybill sync` updates it.", CONNECT)
    if grant.lapsed_at:
        return failed(f"The provider ended its grant {times.age(grant.lapsed_at, now)}.", CONNECT)
    if not grant.access_token:
        return failed("No key in TOKEN_KEYS opens its token.", f"Restore the old key. {CONNECT}")
    return passed(f"It reads as {grant.person}. Renewals of its token: {grant.renewals:,}.")


def alert_channels(now: datetime) -> Finding:
    """Reports each channel's last try, and sends nothing."""
    statuses = channels.statuses()
    not_sent = channels.not_sent(now).count()
    note = f" Alerts not sent, which the System page lists: {not_sent:,}." if not_sent else ""
    if not statuses:
        return unsure(f"None is set, so no one is told of an outage.{note}", "Set ALERT_URLS.")
    if causes := [f"{each.label}: {each.failure}" for each in statuses if each.failure]:
        return failed(" ".join(causes) + note, "Mend the service, or its URL in ALERT_URLS.")
    if untried := [each.label for each in statuses if not each.is_working]:
        return unsure(f"Not tried yet: {', '.join(untried)}.{note}", SEND_A_TEST)
    if note:
        return unsure(f"Each is working.{note}")
    return passed(f"Each took its last alert: {', '.join(each.label for each in statuses)}.")
