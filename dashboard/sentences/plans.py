"""A replay's plan in words, for its pages and for `waybill plan`."""

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from dashboard.ui import times
from deliveries.periods import Window
from deliveries.replays.plans import Uncovered
from deliveries.replays.preview import Preview


def size(preview: Preview) -> str:
    text = ngettext(
        "At least %(events)s event, of which %(delivered)s were already delivered.",
        "At least %(events)s events, of which %(delivered)s were already delivered.",
        preview.events,
    ) % {"events": f"{preview.events:,}", "delivered": f"{preview.already_delivered:,}"}
    if preview.never_sent:
        text += " " + _("About %s more never got a delivery.") % f"{preview.never_sent:,}"
    return text


def only_failed_reason(window: Window) -> str:
    """Explains why the window does or does not use `only_failed`."""
    if window.only_failed:
        return _("Only failed deliveries are resent, so nothing that arrived is sent again.")
    if window.is_blind:
        return _("All events are resent, since those of a disabled endpoint have no delivery.")
    return _("All events are resent, since canceled and pending ones do not count as failed.")


def uncovered(left: Uncovered) -> list[str]:
    lines = []
    if left.too_old:
        text = ngettext(
            "%d undelivered event is over 30 days old, and can't be replayed.",
            "%d undelivered events are over 30 days old, and can't be replayed.",
            left.too_old,
        )
        lines.append(text % left.too_old)
    if left.disabled_too_old_until:
        lines.append(
            _("The endpoint was already disabled before %s. Events from then are too old.")
            % times.moment(left.disabled_too_old_until)
        )
    if left.undated:
        text = ngettext(
            "%d event is known only from a resend, so no window can be drawn for it. "
            "Resend it from Needs action.",
            "%d events are known only from resends, so no window can be drawn for them. "
            "Resend them from Needs action.",
            left.undated,
        )
        lines.append(text % left.undated)
    return lines
