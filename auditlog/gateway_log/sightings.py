"""Detecting records that the gateway has stopped listing.

Each full walk marks the records that it sees, which works in any list order.
"""

from collections.abc import Mapping, Sequence

from django.db import transaction
from django.db.models import F, Min

from accounts.models import SYSTEM
from auditlog.models import RETURNED, VANISHED, Entry, Sighting, Watch
from auditlog.trail import trail
from db.bulk import Among
from gateway import redaction
from gateway.models import Feed

BATCH = 500


def note(versions: Sequence[Entry], digests: Mapping[str, str], feed: Feed) -> bool:
    """Saves a sighting for each record on a page. Returns whether any had vanished before."""
    # Only a walk marks records as seen, or one could vanish unnoticed before the next walk.
    walk = Watch.get().walks_ended + bool(feed.walk_started_at)
    known = Sighting.objects.filter(Among("pk", (entry.gateway_id for entry in versions)))
    rows = list(known.values_list("pk", "entry", "is_missing", "redaction"))
    missing = {pk for pk, _, is_missing, _ in rows if is_missing}
    current = {(pk, entry) for pk, entry, _, version in rows if version == redaction.VERSION}
    returned = [each for each in versions if each.gateway_id in missing]
    changed = [
        each
        for each in versions
        if each.gateway_id in missing or (each.gateway_id, each.number) not in current
    ]
    if feed.walk_started_at:
        known.filter(walk__lt=walk).update(walk=walk)
    Sighting.objects.bulk_create(
        [
            Sighting(
                pk=each.gateway_id,
                entry=each.number,
                occurred_at=each.occurred_at,
                walk=walk,
                digest=digests[each.gateway_id],
                redaction=redaction.VERSION,
            )
            for each in changed
        ],
        update_conflicts=True,
        unique_fields=["gateway_id"],
        update_fields=["entry", "occurred_at", "is_missing", "digest", "redaction"],
    )
    trail.append(
        [trail.draft(SYSTEM, RETURNED, each.gateway_id, revises=each.number) for each in returned]
    )
    return bool(returned)


def end_walk() -> bool:
    """Flags the records that the walk did not see, and returns whether there were any.

    A record no newer than the oldest one still listed has only aged out, and is not flagged.
    """
    walk = Watch.get().walks_ended + 1
    oldest = Sighting.objects.filter(walk=walk).aggregate(at=Min("occurred_at"))["at"]
    unseen = Sighting.objects.filter(walk__lt=walk, is_missing=False)
    has_vanished = False
    while oldest and (gone := list(unseen.filter(occurred_at__gt=oldest)[:BATCH])):
        has_vanished = True
        with transaction.atomic():
            unseen.filter(pk__in=[each.pk for each in gone]).update(is_missing=True)
            trail.append(
                [trail.draft(SYSTEM, VANISHED, each.pk, revises=each.entry) for each in gone]
            )
    Watch.objects.update(walks_ended=F("walks_ended") + 1)
    return has_vanished
