"""Taking a secret that redaction missed out of a stored body: the one change that is allowed."""

from typing import Any

import msgspec
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Q
from django.utils.translation import gettext as _

from accounts.models import Person, System
from accounts.roles import Ability
from auditlog import chain, checkpoints, signing, trail, verification
from auditlog.models import Entry, EntryQuerySet, Head
from gateway.redaction import REDACTED
from gateway.schemas import canonical
from gateway.typed_text import redact_prose

SHORTEST_SECRET = 6
CHAINED_TEXT = ["actor_id", "actor_name", "action", "target", "request_id", "gateway_id"]


def scrub(actor: Person | System, numbers: list[int], secret: str, *, reason: str) -> None:
    """All of the entries, or none."""
    actor.require(Ability.ADMINISTER)
    if len(secret) < SHORTEST_SECRET:
        raise ValidationError(_("The secret needs at least %d characters.") % SHORTEST_SECRET)
    if not reason.strip():
        raise ValidationError(_("Give a reason."))
    with transaction.atomic():
        trail.lock()
        scrubbed = verification.scrubbed_digests(signing.PublicKeys.ours())
        for number in dict.fromkeys(numbers):
            _scrub(
                actor,
                _scrubbable(number, scrubbed),
                secret,
                redact_prose(reason.replace(secret, REDACTED)),
            )
    checkpoints.make_if_sound()


def holding(secret: str) -> EntryQuerySet:
    """The entries that have the secret in their body, or in a column that can't be scrubbed."""
    in_columns = ((f"{column}__contains", secret) for column in CHAINED_TEXT)
    return Entry.objects.filter(
        Q(*in_columns, body__contains=canonical(secret)[1:-1], _connector=Q.OR)
    )


def _scrubbable(number: int, scrubbed: dict[int, str]) -> Entry:
    entry = Entry.objects.filter(number=number).first()
    if entry is None:
        raise ValidationError(_("There is no entry %d.") % number)
    if entry.link.is_scrub:
        raise ValidationError(_("Entry %d is the record of a scrub, and can't change.") % number)
    # The new body is signed, which would pass off an earlier edit of it as ours.
    if not entry.link.has_its_body(scrubbed):
        raise ValidationError(_("Entry %d has been tampered with. Verify the trail.") % number)
    return entry


def _scrub(actor: Person | System, entry: Entry, secret: str, reason: str) -> None:
    number, body = entry.number, canonical(_without(secret, entry.data))
    if body == entry.body:
        raise ValidationError(_("The body of entry %d does not hold that text.") % number)

    statement = signing.Scrub(number, chain.digest(body), reason)
    statement.signature = signing.sign(statement.message)
    record = trail.draft(actor, chain.SCRUBBED, f"entry:{number}", revises=number)
    record.body = canonical(msgspec.to_builtins(statement))
    trail.append([record])
    Head.objects.update(scrubbing=number)
    Entry.objects.filter(number=number).update(body=body)
    Head.objects.update(scrubbing=None)


def _without(secret: str, value: Any) -> Any:
    if isinstance(value, dict):
        return {_without(secret, key): _without(secret, item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without(secret, item) for item in value]
    return str(value).replace(secret, REDACTED) if secret in str(value) else value
