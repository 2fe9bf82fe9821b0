"""Checks of assumptions that only a POST can test. They judge the commands already sent."""

import re

from django.conf import settings
from django.db.models import QuerySet, Sum

from accounts import step_up
from auditlog.models import Entry, Request, Source
from dashboard.doctor.findings import Finding, failed, passed, unsure
from dashboard.ui import times
from deliveries.models import Command, Slice, Status
from deliveries.periods import EDGE_MARGIN
from deliveries.replays import arrivals
from deliveries.replays.planning import MAX_SLICE_EVENTS
from deliveries.schedule import EVENT_LEAD, FULL_SLICE
from gateway.schemas import canonical

MAX_EXAMINED = 20

# Waybill's commands stay clear of these limits, so they can't show what happens at a limit.
UNTESTED = {
    "replay bounds": "Slices overlap, so it makes no difference whether they are inclusive.",
    "replay limit": f"Slices aim at {MAX_SLICE_EVENTS:,} events, and are split if refused or if "
    f"{FULL_SLICE:,} arrive.",
    "old windows": f"A window starts at least {times.span(EDGE_MARGIN)} inside the 30 days.",
    "event times": f"Windows allow an event to precede its delivery by {times.span(EVENT_LEAD)}.",
}


def step_up_sign_in() -> Finding:
    ours = Entry.objects.filter(source=Source.WAYBILL, action__startswith="step_up.")
    for entry in ours.order_by("-number")[:MAX_EXAMINED]:
        if entry.action == "step_up.passed":
            text = f"The last one was fresh, with acr {entry.data.get('acr') or 'absent'}."
            return passed(text, "" if settings.STEP_UP_ACR else "STEP_UP_ACR can require an acr.")
        if entry.data.get("reason") == "weak":
            return failed(
                "The provider answered the last step-up with a weaker acr than was asked for.",
                "Have it enforce STEP_UP_ACR, or set that to the acr of its second factor.",
            )
        if entry.data.get("reason") == "stale":
            return failed(
                "The provider let the last step-up through without a fresh sign-in.",
                "Have it honour prompt=login and max_age, and put auth_time in the ID token.",
            )
    return unsure("No one has stepped up yet.")


def step_up_token() -> Finding:
    source = f"STEP_UP_TOKEN_SOURCE={settings.STEP_UP_TOKEN_SOURCE}"
    accepted = _our_posts().filter(status__range=(200, 299)).first()
    refused = _our_posts().filter(status__in=(401, 403)).first()
    if refused is None:
        return passed(f"The gateway accepts {source}.") if accepted else _nothing_sent("command")
    if accepted is None:
        sources = settings.STEP_UP_TOKEN_SOURCES
        other = sources[(sources.index(settings.STEP_UP_TOKEN_SOURCE) + 1) % len(sources)]
        return failed(
            f"The gateway has refused every command: {refused.error_code}, {refused.request_id}.",
            "This fails until it accepts one. Check the sender's rights. If they have stepped up "
            f"with {source}, restart with this, and have them step up again:",
            f"STEP_UP_TOKEN_SOURCE={other}",
        )
    step_ups = Entry.objects.filter(action="step_up.passed", occurred_at__lte=refused.created_at)
    stepped_up_at = step_ups.order_by("-occurred_at").values_list("occurred_at", flat=True).first()
    age = times.span(refused.created_at - (stepped_up_at or refused.created_at))
    earlier = _our_posts().filter(status__range=(200, 299), pk__lt=refused.pk)
    if stepped_up_at and earlier.filter(created_at__gte=stepped_up_at).exists():
        text = f"It refused a step-up that it had already taken, {age} old: each may be single-use."
    else:
        text = (
            f"It refused an unused step-up, {age} old. We keep one {times.span(step_up.MAX_AGE)}."
        )
    return passed(f"The gateway has accepted commands. {text} The sender then steps up again.")


def idempotency_keys() -> Finding:
    if refusal := _latest_refusal(Command.objects.all(), about="idempotency"):
        return failed(f"The gateway refused one: {refusal.failure}", "Ask it for its rules.")
    return _if_accepted(Command.objects.all(), "command", "The gateway accepts ours.")


def resendable() -> Finding:
    # `failed` is final, so a delivery that is not failed now had not failed when it was resent.
    resends = Command.objects.resends().exclude(delivery__status=Status.FAILED)
    if refusal := _latest_refusal(resends, about="fail|status"):
        return failed(
            f"The gateway resends only failed deliveries: {refusal.failure}",
            "Ask it how to run the duplicate test, which resends a delivered one.",
        )
    what = "a delivery that had not failed"
    return _if_accepted(resends, f"resend of {what}", f"The gateway has resent {what}.")


def replay_types() -> Finding:
    if settings.GATEWAY_EVENT_TYPES:
        return passed("A replay of all types names those in GATEWAY_EVENT_TYPES.")
    untyped = Command.objects.filter(slice__isnull=False).exclude(body__has_key="event_types")
    if refusal := _latest_refusal(untyped, about="event.types"):
        return failed(
            f"The gateway refuses a replay that names no event_types: {refusal.failure}",
            "Set GATEWAY_EVENT_TYPES to every type that your endpoints subscribe to.",
        )
    text = "The gateway accepts a replay that names no event_types."
    return _if_accepted(untyped, "replay of all types", text)


def only_failed() -> Finding:
    finished = Slice.objects.filter(state=Slice.State.DONE, only_failed=True)
    for part in finished.order_by("-settled_at")[:MAX_EXAMINED]:
        command, rows = part.command, part.replay.endpoint.deliveries
        if command is None:
            continue
        canceled = rows.originals().filter(
            status=Status.CANCELED,
            created_at__range=(part.after + EVENT_LEAD, part.before),
            canceled_before__lte=command.created_at,
        )
        if part.replay.event_types:
            canceled = canceled.filter(event_type__in=part.replay.event_types)
        earlier = rows.filter(resend=True, first_seen_at__lt=command.created_at)
        events = canceled.exclude(event_id__in=earlier.values("event_id")).values("event_id")
        arrived = arrivals.rows(part, command).filter(first_seen_at__lte=part.settled_at)
        if arrived.filter(event_id__in=events).exists():
            return passed("It takes in canceled deliveries too, so a preview can count too few.")
        if events.exists():
            return passed("It leaves canceled deliveries out, as Waybill's plans expect.")
    return _nothing_sent("only_failed replay over canceled deliveries")


def disabled_periods() -> Finding:
    finished = Slice.objects.filter(state=Slice.State.DONE, is_blind=True)
    found = finished.aggregate(found=Sum("found"))["found"]
    if found is None:
        return _nothing_sent("replay of a time when an endpoint was disabled")
    if found:
        return passed(f"Replays have reached events that had no delivery: {found:,}.")
    return unsure(
        "Replays of a time when an endpoint was disabled brought no new event. Either there was "
        "none, or a replay can't reach an event that never had a delivery.",
        "Run `waybill reconcile` with --events to see which.",
    )


def _if_accepted(commands: QuerySet[Command], what: str, text: str) -> Finding:
    return passed(text) if _accepted(commands).exists() else _nothing_sent(what)


def _nothing_sent(what: str) -> Finding:
    return unsure(f"Only a POST can tell, and no {what} has been answered.")


def _our_posts() -> QuerySet[Request]:
    ours = Request.objects.filter(source=Source.WAYBILL, is_routine=False, method="POST")
    return ours.order_by("-pk")


def _accepted(commands: QuerySet[Command]) -> QuerySet[Command]:
    return commands.filter(state=Command.State.ACCEPTED, settled_by=None)


def _latest_refusal(commands: QuerySet[Command], *, about: str) -> Command | None:
    """Returns the latest refusal that mentions `about`, unless a later command was accepted."""
    accepted = _accepted(commands).order_by("pk").last()
    refused = commands.filter(state=Command.State.REFUSED, pk__gt=accepted.pk if accepted else 0)
    for command in refused.order_by("-pk")[:MAX_EXAMINED]:
        call = _our_posts().filter(request_id=command.request_id).exclude(request_id="").first()
        failure = command.failure
        reply = [failure and (failure.code, failure.message), call and call.data.get("received")]
        if re.search(about, canonical(reply), re.IGNORECASE):
            return command
    return None
