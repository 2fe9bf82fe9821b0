"""A database belongs to one gateway account, which it knows by the endpoints that it has mirrored.

Another account's action log would make every record of the first look as if it had vanished, and
that would go into the audit trail for good.
"""

from django.conf import settings
from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext_noop

from accounts.models import Person, System
from accounts.roles import Ability
from auditlog.trail import trail
from deliveries.models import Endpoint
from gateway.errors import Failure, NotSentError
from gateway.models import Feed
from gateway.schemas import MAX_LABEL_LENGTH
from gateway.truncation import cut

OTHER_ACCOUNT = "other_account"


def other_endpoints() -> list[str]:
    """Returns the endpoints mirrored in this database, if none of them is configured now."""
    feeds = list(Feed.objects.only("revision", "complete_since", "confirmed_at"))
    if not any(feed.revision for feed in feeds):
        return []
    prefix = Endpoint.feed_key_of("")
    # A feed's row is made by any attempt to read it, so that alone proves nothing.
    known = {
        feed.key.removeprefix(prefix)
        for feed in feeds
        if feed.key.startswith(prefix)
        and (feed.revision or feed.complete_since or feed.confirmed_at)
    }
    return sorted(known) if known.isdisjoint(settings.GATEWAY_ENDPOINTS) else []


def require_same() -> None:
    """Refuses to read the gateway if the database may belong to another account."""
    if others := other_endpoints():
        message = gettext_noop(
            "Waybill is not reading the gateway, because this database holds other endpoints and "
            "may belong to another account. For another account, an admin must set up a new "
            "database. For the same account, an admin must run: waybill confirmaccount"
        )
        detail = cut(", ".join(others), MAX_LABEL_LENGTH)
        raise NotSentError(Failure(code=OTHER_ACCOUNT, message=message, detail=detail))


@transaction.atomic
def confirm(actor: Person | System) -> list[str]:
    """Accepts the configured endpoints as this database's account. Returns the earlier ones."""
    actor.require(Ability.ADMINISTER)
    list(Feed.objects.select_for_update(no_key=True).order_by("pk").values_list("pk"))
    earlier, endpoints = other_endpoints(), list(settings.GATEWAY_ENDPOINTS)
    if not earlier:
        return []
    for endpoint_id in endpoints:
        Feed.objects.update_or_create(
            pk=Endpoint.feed_key_of(endpoint_id), defaults={"confirmed_at": timezone.now()}
        )
    Feed.objects.filter(error__code=OTHER_ACCOUNT).update(
        is_failing=False, failing_since=None, error=None, error_at=None, next_pass_at=None
    )
    trail.record(
        actor,
        "mirror.account_confirmed",
        endpoints=", ".join(endpoints),
        earlier=", ".join(earlier),
    )
    return earlier
