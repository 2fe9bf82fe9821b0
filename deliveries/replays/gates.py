"""The checks that a replay must pass when it is approved, and again before each slice."""

from collections.abc import Sequence
from datetime import datetime

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from deliveries.health.rules import assess
from deliveries.models import Replay, Slice
from deliveries.models.health import State
from deliveries.periods import Window
from deliveries.replays import duplicate_test
from deliveries.replays.preview import marks_within

MAX_EVENTS_NAMED = 5


def objections(replay: Replay, now: datetime, windows: Sequence[Window] | None = None) -> list[str]:
    """Returns every reason not to send these windows, or by default the whole replay."""
    endpoint, found = replay.endpoint, []
    if replay.fingerprint != replay.seal:
        found.append(_changed())
    try:
        duplicate_test.passed(endpoint, now)
    except ValidationError as error:
        found += error.messages
    covered = marks_within(windows or replay.windows, replay.event_types)
    if marks := [mark for mark in covered if mark.blocks(endpoint.pk)]:
        found.append(
            _("It may cover events that were credited by hand and are not yet in the inbox: %s.")
            % ", ".join(mark.event_id for mark in marks[:MAX_EVENTS_NAMED])
        )
    health = assess(endpoint.facts, now)
    if health.is_outage:
        found.append(_("The endpoint is not taking deliveries. Mend or re-enable it first."))
    return found


def objections_to_next(replay: Replay, now: datetime) -> list[str]:
    upcoming = replay.slices.unfinished().first()
    return objections(replay, now, [upcoming.window]) if upcoming else []


def check_approval(replay: Replay, now: datetime) -> None:
    found = objections(replay, now)
    if assess(replay.endpoint.facts, now).state is State.UNKNOWN:
        found.append(_("This endpoint's data is out of date, so the replay could not be followed."))
    others = replay.endpoint.replays.filter(state__in=Replay.UNDER_WAY).exclude(pk=replay.pk)
    if others.exists():
        found.append(_("Another replay is under way on this endpoint. It must end first."))
    if found:
        raise ValidationError(found)


def check_slice(part: Slice, now: datetime) -> None:
    """Raises ValidationError unless the slice may be sent now."""
    replay = part.replay
    found = objections(replay, now, [part.window])
    if replay.state != Replay.State.RUNNING:
        found.append(_("The replay is not running."))
    if not any(_holds(window, part.window) for window in replay.windows):
        found.append(_changed())
    if found:
        raise ValidationError(found)


def _holds(outer: Window, inner: Window) -> bool:
    is_inside = outer.after <= inner.after and inner.before <= outer.before
    return is_inside and outer.only_failed == inner.only_failed


def _changed() -> str:
    return _("The plan is not the one that was asked for. Make a new request.")
