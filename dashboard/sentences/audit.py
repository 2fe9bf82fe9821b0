"""Turns an audit entry's action code and data into a sentence in the reader's language."""

from collections import defaultdict
from typing import Any

from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from auditlog.models import RETURNED, VANISHED, Entry, Source, read_facts
from auditlog.trail.chain import SCRUBBED

WAYBILL_ACTIONS = {
    "person.signed_in": _("%(actor)s signed in."),
    "person.signed_out": _("%(actor)s signed out."),
    "person.refused": _("%(actor)s tried to sign in while deactivated."),
    "person.deactivated": _("%(actor)s deactivated %(person)s."),
    "person.reactivated": _("%(actor)s reactivated %(person)s."),
    "role.granted": _("%(actor)s gave %(person)s the role %(role)s."),
    "role.revoked": _("%(actor)s took the role %(role)s from %(person)s."),
    "step_up.passed": _("%(actor)s stepped up."),
    "step_up.unavailable": _("The sign-in provider failed during a step-up by %(actor)s."),
    "step_up.refused": _("A step-up by %(actor)s did not pass (%(reason)s)."),
    "mirror.connected": _("%(actor)s connected the mirror."),
    "mirror.disconnected": _("%(actor)s disconnected the mirror."),
    "resend.requested": _("%(actor)s asked to resend %(event_id)s."),
    "slice.issued": _("A slice of %(target)s was queued under the step-up of %(actor)s."),
    "command.accepted": _("The gateway accepted the command of %(actor)s for %(target)s."),
    "command.refused": _(
        "The gateway refused the command of %(actor)s for %(target)s (%(reason)s)."
    ),
    "command.expired": _("The command for %(target)s expired, and Waybill stopped trying it."),
    "command.withdrawn": _("%(actor)s withdrew the command for %(target)s (%(reason)s)."),
    "command.unknown": _(
        "The command for %(target)s may have been carried out, and Waybill stopped trying it."
    ),
    "command.traced": _(
        "The gateway shows signs of the command for %(target)s, so it may have been sent before "
        "a restore from a backup."
    ),
    "command.untraced": _("The mirror caught up, and shows no sign of the command for %(target)s."),
    "command.settled": _("%(actor)s settled the unknown outcome for %(target)s: %(evidence)s"),
    "test.started": _(
        "%(actor)s began a duplicate test with %(event_id)s, and confirmed its credit."
    ),
    "test.passed": _("%(actor)s attested that %(event_id)s was not credited twice."),
    "test.failed": _("%(actor)s attested that %(event_id)s was credited twice."),
    "double_credit.found": _("Waybill found that %(target)s was probably credited twice."),
    "double_credit.settled": _(
        "%(actor)s settled the probable double credit of %(target)s: %(reason)s"
    ),
    "replay.requested": _("%(actor)s asked for %(target)s: %(reason)s"),
    "replay.approved": _("%(actor)s approved %(target)s."),
    "replay.rejected": _("%(actor)s rejected %(target)s: %(reason)s"),
    "replay.withdrawn": _("%(actor)s withdrew the request for %(target)s."),
    "replay.expired": _("The request for %(target)s expired."),
    "replay.paused": _("Waybill paused %(target)s (%(reason)s)."),
    "replay.resumed": _("%(actor)s resumed %(target)s."),
    "replay.stopped": _("%(actor)s stopped %(target)s."),
    "replay.finished": _("No slice of %(target)s is left to send."),
    "mirror.account_confirmed": _(
        "%(actor)s confirmed that %(endpoints)s and %(earlier)s are of one gateway account."
    ),
    "event.handled": _("%(actor)s marked %(target)s as credited by hand."),
    "event.in_inbox": _("%(actor)s attested that %(target)s is now in the inbox."),
    "event.unmarked": _("%(actor)s took the hand-credit mark off %(target)s: %(reason)s"),
    "event.noted": _("%(actor)s wrote a note on %(target)s."),
    "gap.confirmed_empty": _(
        "%(actor)s confirmed that nothing is missing from when %(target)s was disabled: %(reason)s"
    ),
    "incident.acknowledged": _("%(actor)s acknowledged %(target)s."),
    "alert.tested": _("%(actor)s sent a test alert."),
    "export.made": _("%(actor)s exported %(target)s as %(format)s."),
    "reconciliation.made": _("%(actor)s compared an inbox export with the mirror (%(target)s)."),
    SCRUBBED: _("%(actor)s removed a secret from entry %(revises)s: %(reason)s"),
    VANISHED: _("The gateway stopped listing its record %(target)s, but still lists older ones."),
    RETURNED: _("The gateway lists its record %(target)s again."),
}
# The gateway's docs describe these actions but do not give their codes. Other codes are shown raw.
GATEWAY_ACTIONS = {
    "webhook.delivery.resend": _("%(actor)s resent the delivery %(target)s."),
    "webhook.endpoint.replay": _("%(actor)s replayed events to %(target)s."),
    "webhook.endpoint.disabled": _("%(actor)s disabled the endpoint %(target)s."),
    "webhook.endpoint.enabled": _("%(actor)s enabled the endpoint %(target)s."),
    "withdrawal.approved": _("%(actor)s approved the withdrawal %(target)s."),
    "withdrawal.rejected": _("%(actor)s rejected the withdrawal %(target)s."),
    "deposit.timeout_extended": _("%(actor)s extended the timeout of %(target)s."),
    "claim.opened": _("%(actor)s opened the claim %(target)s."),
    "settings.updated": _("%(actor)s changed the setting %(target)s."),
}


def sentence(entry: Any) -> str:
    """Describes an entry, or any row that has an entry's columns."""
    values = {
        "actor": entry.actor_name or entry.actor_id or gettext("Someone"),
        "action": entry.action or gettext("an unnamed action"),
        "target": entry.target,
        "revises": entry.revises,
    }
    if entry.action == SCRUBBED and entry.source == Source.WAYBILL and entry.is_reread:
        return (
            gettext("After an upgrade, Waybill removed a secret from entry %(revises)s.") % values
        )
    if entry.action in WAYBILL_ACTIONS and entry.source == Source.WAYBILL:
        return WAYBILL_ACTIONS[entry.action] % defaultdict(str, read_facts(entry.body) | values)
    if entry.target and entry.action in GATEWAY_ACTIONS:
        return GATEWAY_ACTIONS[entry.action] % values
    if entry.target:
        return gettext("%(actor)s did %(action)s to %(target)s.") % values
    return gettext("%(actor)s did %(action)s.") % values


def follow_up(entry: Entry) -> str:
    """Describes an entry as a step in the history of the record that it is about."""
    if entry.source == Source.WAYBILL:
        return sentence(entry)
    if entry.is_reread:
        return gettext("Waybill read the record %s again, with other settings.") % entry.gateway_id
    if entry.revises:
        return gettext("The gateway changed its record %s.") % entry.gateway_id
    return gettext("Waybill mirrored the record %s.") % entry.gateway_id
