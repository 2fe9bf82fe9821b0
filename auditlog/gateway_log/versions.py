"""Comparing a record of the gateway's action log with its latest version in the trail."""

import json
from typing import Any

from auditlog.models import Entry, Sighting
from auditlog.trail import chain, scrubbing
from gateway import redaction
from gateway.redaction import REDACTED, redact_text
from gateway.redaction.originals import could_hide
from gateway.schemas import LogRecord, canonical


def is_unchanged(record: LogRecord, latest: Entry, sighting: Sighting | None) -> bool:
    """Whether the gateway's record is unchanged, allowing for changes in redaction."""
    if latest.digest in (chain.digest(record.body), record.whole_digest):
        return True
    if sighting and (sighting.entry, sighting.redaction) == (latest.number, redaction.VERSION):
        return sighting.digest == record.whole_digest
    is_scrubbed = scrubbing.was_scrubbed_by_hand(record.id)
    return record.original.was_stored_as(latest.data, is_scrubbed=is_scrubbed)


def can_be_judged(latest: Entry, sighting: Sighting | None) -> bool:
    """Whether a comparison is reliable: it needs a current digest or an untampered body."""
    has_digest = bool(sighting and sighting.redaction == redaction.VERSION)
    return has_digest or not scrubbing.tampered_with([latest.link])


def is_same_label(stored: str, now: str) -> bool:
    return stored == now or redact_text(stored) == now or could_hide(stored, now)


def body_to_store(record: LogRecord, latest: Entry) -> str:
    """Returns a new version's body, still hiding what a person scrubbed from the last."""
    if not scrubbing.was_scrubbed_by_hand(record.id):
        return record.body
    return canonical(_keep_hidden(latest.data, json.loads(record.body)))


def _keep_hidden(old: Any, new: Any) -> Any:
    """Carries marks over to `new`. A marked value that changed is hidden whole."""
    if REDACTED not in canonical(old):
        return new
    if isinstance(old, dict) and isinstance(new, dict):
        marked = [key for key in old if REDACTED in key]
        kept = {}
        for key, item in new.items():
            old_key = key if key in old else next((k for k in marked if could_hide(k, key)), key)
            kept[old_key] = _keep_hidden(old.get(old_key), item)
        return kept
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [_keep_hidden(*pair) for pair in zip(old, new, strict=True)]
    if isinstance(old, str) and isinstance(new, str) and could_hide(old, new):
        return redact_text(old)
    return REDACTED
