"""Stores tokens, and renews them in one process at a time.

A provider revokes the whole grant when a rotated refresh token is used twice. So the first process
to find a token expired takes a lease on it, and the others wait for the result.
"""

import time
from dataclasses import asdict
from datetime import datetime, timedelta

from django.db import OperationalError, connection, transaction
from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.models import Credential, Person
from accounts.sign_in import provider, transport
from accounts.sign_in.provider import (
    GrantRefusedError,
    ProviderUnavailableError,
    SignInError,
    Tokens,
)
from accounts.signals import acted

RENEWAL_MARGIN = timedelta(seconds=30)
REFRESH_LEASE = timedelta(seconds=3 * transport.TIMEOUT)
# A lease or renewal dated further in the future than this was written under a wrong clock.
MAX_AHEAD = REFRESH_LEASE + timedelta(seconds=30)


def of_person(person: Person) -> QuerySet[Credential]:
    return Credential.objects.filter(person=person, kind=Credential.Kind.SIGN_IN)


def of_mirror() -> QuerySet[Credential]:
    return Credential.objects.filter(kind=Credential.Kind.MIRROR)


def is_mirror_connected() -> bool:
    return of_mirror().filter(lapsed_at=None).exists()


@transaction.atomic
def store(person: Person, kind: Credential.Kind, tokens: Tokens) -> None:
    # A new row, so that a refresh of the old grant, if one is running, can't overwrite it.
    person.lock()
    person.credentials.filter(kind=kind).delete()
    person.credentials.create(kind=kind, granted_at=timezone.now(), **asdict(tokens))


@transaction.atomic
def store_for_mirror(person: Person, tokens: Tokens) -> None:
    if not tokens.refresh_token:
        message = _("The provider gave no refresh token. Allow this application offline_access.")
        raise SignInError(message)
    of_mirror().delete()
    store(person, Credential.Kind.MIRROR, tokens)
    acted.send(Credential, actor=person, action="mirror.connected")


def reencrypt() -> tuple[int, int]:
    """Rewrites tokens under the first key. Returns the counts rewritten and unreadable."""
    done = unreadable = 0
    for pk in list(Credential.objects.exclude(access_token="").values_list("pk", flat=True)):
        with transaction.atomic():
            credential = Credential.objects.select_for_update().filter(pk=pk).first()
            if credential and credential.access_token:
                credential.save(update_fields=["access_token", "refresh_token", "id_token"])
                done += 1
            elif credential:
                unreadable += 1
    return done, unreadable


def access_token(queryset: QuerySet[Credential], refused: str | None = None) -> str:
    """Returns an unexpired access token, renewing it first if it equals `refused`."""
    return current(queryset, refused).access_token


def is_renewable(queryset: QuerySet[Credential]) -> bool:
    try:
        return bool(current(queryset).refresh_token)
    except SignInError:
        return False


def current(queryset: QuerySet[Credential], refused: str | None = None) -> Credential:
    deadline = time.monotonic() + REFRESH_LEASE.total_seconds() + 1
    while time.monotonic() < deadline:
        credential, now = queryset.first(), timezone.now()
        if credential is None or credential.lapsed_at or not credential.access_token:
            raise GrantRefusedError
        if credential.access_token != refused and _is_unexpired(credential, now):
            return credential
        if not credential.refresh_token:
            if now < credential.expires_at:
                return credential
            raise GrantRefusedError
        provider.configuration()  # discovery may be slow, so do it before taking the lease
        unchanged = Credential.objects.filter(
            Q(refreshing_until=None)
            | Q(refreshing_until__lte=now)
            | Q(refreshing_until__gt=now + MAX_AHEAD),
            pk=credential.pk,
            renewals=credential.renewals,
        )
        if unchanged.update(refreshing_until=timezone.now() + REFRESH_LEASE):
            return _renew(credential)
        time.sleep(0.05)
    raise ProviderUnavailableError


def _is_unexpired(credential: Credential, now: datetime) -> bool:
    """Returns False too for a token dated in the future, whose expiry can't be trusted."""
    issued_at = credential.refreshing_until or credential.granted_at
    return issued_at <= now + MAX_AHEAD and now < credential.expires_at - RENEWAL_MARGIN


def _renew(credential: Credential) -> Credential:
    changes: dict[str, object] = {"refreshing_until": credential.refreshing_until}
    try:
        tokens = provider.exchange(
            {"grant_type": "refresh_token", "refresh_token": credential.refresh_token}
        )
        # A provider that does not rotate sends no new refresh token, and may send no ID token.
        changes |= {name: value for name, value in asdict(tokens).items() if value}
        changes["renewals"] = credential.renewals + 1
        changes["refreshing_until"] = timezone.now()  # ends the lease, and dates the token
    except GrantRefusedError:
        changes["lapsed_at"] = timezone.now()
        raise
    finally:
        _save_with_retries(credential, changes)
    for name, value in changes.items():
        setattr(credential, name, value)
    return credential


def _save_with_retries(credential: Credential, changes: dict[str, object]) -> None:
    """Waits out a database restart, because this process has the only valid refresh token."""
    deadline = time.monotonic() + REFRESH_LEASE.total_seconds()
    while True:
        try:
            Credential.objects.filter(pk=credential.pk).update(**changes)
            return
        except OperationalError:
            if connection.in_atomic_block or time.monotonic() > deadline:
                raise
            connection.close()
            time.sleep(0.25)
