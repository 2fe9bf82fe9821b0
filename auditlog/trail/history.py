"""What later happened to an entry: a change at the gateway, a disappearance or a scrub."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from django.db.models import Q
from django.utils.translation import gettext as _

from auditlog.models import VANISHED, Entry, Source
from auditlog.trail.chain import SCRUBBED
from gateway.redaction import REDACTED
from gateway.redaction.originals import could_hide
from gateway.schemas import canonical


def flagged(entries: Sequence[Any]) -> list[tuple[Any, list[str]]]:
    """Pairs each row of `with_follow_ups` with labels for what later happened to it."""
    flags: dict[int | None, dict[str, None]] = defaultdict(dict)
    for entry in entries:
        if entry.revises and entry.source == Source.GATEWAY and not entry.is_reread:
            flags[entry.pk][_("Changed version")] = None
    if revised := [entry.pk for entry in entries if entry.has_follow_ups]:
        for later in Entry.objects.filter(revises__in=revised).defer("body").order_by("number"):
            flags[later.revises][_flag(later)] = None
    return [(entry, list(flags[entry.pk])) for entry in entries]


def versions_of(entry: Entry) -> list[Entry]:
    """Returns all entries about the same record, oldest first, or [] if there is only one."""
    subject = (_revised_by(entry) if entry.source == Source.WAYBILL else None) or entry
    same = Q(gateway_id=subject.gateway_id) if subject.gateway_id else Q(pk=subject.pk)
    numbers = list(Entry.objects.filter(same).values_list("number", flat=True))
    found = list(Entry.objects.filter(Q(pk__in=numbers) | Q(revises__in=numbers)).order_by("pk"))
    return found if len(found) > 1 else []


def differences(entry: Entry) -> list[tuple[str, str, str]]:
    """Returns the path, old value and new value of each field that this version changed."""
    earlier = _revised_by(entry) if entry.source == Source.GATEWAY else None
    if earlier is None:
        return []
    old, new = dict(_fields(earlier.data)), dict(_fields(entry.data))
    paths = sorted(path for path in old | new if old.get(path) != new.get(path))
    rows = [(path, old.get(path, ""), new.get(path, "")) for path in paths]
    return [row for row in rows if not _differs_only_by_redaction(*row[1:])] or rows


def _differs_only_by_redaction(old: str, new: str) -> bool:
    if canonical(REDACTED) in (old, new):
        return False
    return could_hide(old, new) or could_hide(new, old)


def _revised_by(entry: Entry) -> Entry | None:
    return Entry.objects.filter(pk=entry.revises).first() if entry.revises else None


def _flag(later: Entry) -> str:
    if later.source == Source.GATEWAY:
        return _("Read again") if later.is_reread else _("Later changed")
    labels = {VANISHED: _("Vanished"), SCRUBBED: _("Secret removed")}
    return labels.get(later.action, _("Listed again"))


def _fields(value: Any, path: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, dict) and value:
        for key, item in value.items():
            yield from _fields(item, f"{path}.{key}" if path else key)
    else:
        yield path, canonical(value)
