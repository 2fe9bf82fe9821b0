"""Removing a secret that redaction missed from an entry's body, the only change allowed."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Q
from django.utils.translation import gettext as _

from accounts.models import SYSTEM, Person, System
from accounts.roles import Ability
from auditlog.models import Entry, EntryQuerySet, Head
from auditlog.trail import chain, checkpoints, signing, trail
from gateway.redaction import REDACTED, VERSION, redact, redact_text
from gateway.redaction.typed_text import redact_prose
from gateway.schemas import canonical

MIN_SECRET_LENGTH = 6
CHAINED_TEXT = ["actor_id", "actor_name", "action", "target", "request_id", "gateway_id"]


def scrub(actor: Person | System, numbers: list[int], secret: str, *, reason: str) -> None:
    """Removes the secret from all of the entries, or raises and changes none."""
    actor.require(Ability.ADMINISTER)
    if len(secret) < MIN_SECRET_LENGTH:
        raise ValidationError(_("The secret needs at least %d characters.") % MIN_SECRET_LENGTH)
    if not reason.strip():
        raise ValidationError(_("Give a reason."))
    with transaction.atomic():
        trail.lock()
        bodies = {number: _scrubbed_body(number, secret) for number in numbers}
        _rewrite(actor, bodies, redact_prose(reason.replace(secret, REDACTED)))
    checkpoints.make_if_sound()


def scrub_redacted(
    links: Sequence[chain.Link], bodies: Mapping[int, str]
) -> tuple[list[int], list[int]]:
    """Replaces entries' bodies with their newly redacted forms. Call it in a transaction.

    Returns the numbers of the scrubbed entries, and of those skipped as tampered with.
    """
    if not links:
        return [], []
    trail.lock()
    as_read = {link.number: link.body for link in links}
    entries = list(Entry.objects.filter(number__in=as_read).order_by("number"))
    tampered = tampered_with([entry.link for entry in entries])
    new = {}
    for entry in entries:
        was_scrubbed_meanwhile = entry.body != as_read[entry.number]
        body = canonical(redact(entry.data)) if was_scrubbed_meanwhile else bodies[entry.number]
        if entry.number not in tampered and body != entry.body:
            new[entry.number] = body
    _rewrite(SYSTEM, new, f"Redaction version {VERSION}", is_by_rule=True)
    return list(new), tampered


def tampered_with(links: Sequence[chain.Link]) -> list[int]:
    """Returns the tampered entries' numbers. Scrubbing one would sign the edit as ours."""
    altered = [link.number for link in links if not link.has_its_body({})]
    scrubbed = Entry.objects.filter(revises__in=altered).scrubbed_digests()
    return [link.number for link in links if not (link.is_sound and link.has_its_body(scrubbed))]


def was_scrubbed_by_hand(gateway_id: str) -> bool:
    versions = list(Entry.objects.filter(gateway_id=gateway_id).values_list("number", flat=True))
    follow_ups = Entry.objects.filter(revises__in=versions).values_list("action", "is_reread")
    return (chain.SCRUBBED, False) in follow_ups


def has_secret_in_columns(link: chain.Link) -> bool:
    """Whether redaction would now hide part of any column but the record's own id."""
    texts = (getattr(link, column) for column in CHAINED_TEXT if column != "gateway_id")
    return any(redact_text(text) != text for text in texts)


def entries_containing(secret: str) -> EntryQuerySet:
    """Returns the entries with the secret in their body, or in a column that can't be scrubbed."""
    condition = Q(body__contains=canonical(secret)[1:-1])
    for column in CHAINED_TEXT:
        condition |= Q(**{f"{column}__contains": secret})
    return Entry.objects.filter(condition)


def _scrubbed_body(number: int, secret: str) -> str:
    entry = Entry.objects.filter(number=number).first()
    if entry is None:
        raise ValidationError(_("There is no entry %d.") % number)
    if entry.link.is_scrub:
        raise ValidationError(_("Entry %d is the record of a scrub, and can't change.") % number)
    if tampered_with([entry.link]):
        raise ValidationError(_("Entry %d has been tampered with. Verify the trail.") % number)
    body = canonical(_without(secret, entry.data))
    if body == entry.body:
        raise ValidationError(_("The body of entry %d does not hold that text.") % number)
    return body


def _rewrite(
    actor: Person | System, bodies: Mapping[int, str], reason: str, *, is_by_rule: bool = False
) -> None:
    """Replaces bodies, and appends a signed scrub record for each. The trail must be locked."""
    records = []
    for number, body in bodies.items():
        statement = signing.Scrub(number, chain.digest(body), reason)
        statement.signature = signing.sign(statement.message)
        record = trail.draft(
            actor, chain.SCRUBBED, f"entry:{number}", revises=number, is_reread=is_by_rule
        )
        record.body = canonical(msgspec.to_builtins(statement))
        records.append(record)
    trail.append(records)
    for number, body in bodies.items():
        Head.objects.update(scrubbing=number)
        Entry.objects.filter(number=number).update(body=body)
    Head.objects.update(scrubbing=None)


def _without(secret: str, value: Any) -> Any:
    if isinstance(value, dict):
        return {_without(secret, key): _without(secret, item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without(secret, item) for item in value]
    return str(value).replace(secret, REDACTED) if secret in str(value) else value
