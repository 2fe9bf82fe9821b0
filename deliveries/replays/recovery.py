"""The steps of an endpoint's recovery. Nothing is stored, so anyone can pick it up."""

from datetime import datetime
from enum import IntEnum
from functools import cached_property

from django.conf import settings
from django.core.exceptions import ValidationError

from deliveries.commands import resends
from deliveries.health import damage, disabled_periods
from deliveries.health.rules import assess
from deliveries.models import (
    Command,
    Delivery,
    DoubleCredit,
    DuplicateTest,
    Endpoint,
    HandledMark,
    Replay,
)
from deliveries.models.health import State
from deliveries.replays import duplicate_test, plans
from deliveries.replays.preview import Preview, marks_within, preview_of_plan
from deliveries.replays.report import Report, report
from deliveries.schedule import RESEND_WINDOW


class Step(IntEnum):
    """The checklist's numbers. Its first step only shows what was lost."""

    DONE = 0
    MEND = 2
    TEST = 3
    REQUEST = 4
    APPROVE = 5
    FOLLOW = 6


class Recovery:
    def __init__(self, endpoint: Endpoint, now: datetime) -> None:
        self.endpoint = endpoint
        self.now = now
        self.health = assess(endpoint.facts, now)
        self.backlog = damage.backlog(endpoint, now)
        self.plan = plans.for_recovery(endpoint, now)
        self.open_periods = self.plan.periods.open
        self.unconfirmed = self.plan.periods.unconfirmed
        self.never_sent = disabled_periods.estimate(endpoint, self.open_periods, now)
        self.uncovered = plans.uncovered(self.plan)
        self.passed_test: DuplicateTest | None = None
        self.why_untested = ""
        try:
            self.passed_test = duplicate_test.passed(endpoint, now)
        except ValidationError as error:
            self.why_untested = " ".join(error.messages)

    @property
    def is_mended(self) -> bool:
        return self.health.state in (State.HEALTHY, State.DEGRADED) and not self.health.is_unproven

    @property
    def is_open_ended(self) -> bool:
        return any(period.end is None for period in self.open_periods)

    @property
    def expires_at(self) -> datetime | None:
        starts = [self.backlog.oldest, *(period.start for period in self.open_periods)]
        oldest = min(filter(None, starts), default=None)
        return oldest + RESEND_WINDOW if oldest else None

    @cached_property
    def open_test(self) -> DuplicateTest | None:
        """The latest test, if it still needs its resend to arrive or a person's answer."""
        test = self.last_test
        if test is None or test.attested_at:
            return None
        is_alive = test.command.is_unanswered or test.command.state == Command.State.ACCEPTED
        is_recent = self.now - test.command.created_at < duplicate_test.MAX_AGE
        return test if is_alive and is_recent else None

    @cached_property
    def last_test(self) -> DuplicateTest | None:
        return DuplicateTest.objects.of_endpoint(self.endpoint.pk).first()

    @cached_property
    def double_credits(self) -> list[DoubleCredit]:
        return list(self.endpoint.double_credits.unsettled().order_by("pk"))

    @cached_property
    def candidates(self) -> list[Delivery]:
        return duplicate_test.candidates(self.endpoint, self.now)

    @cached_property
    def money_probe(self) -> str | None:
        return resends.probe_for(self.endpoint, self.now, settings.MONEY_EVENT_TYPES)

    @cached_property
    def preview(self) -> Preview:
        return preview_of_plan(self.plan, self.now)

    @cached_property
    def replay(self) -> Replay | None:
        """The replay that is requested or under way, or else this incident's last one."""
        replays = self.endpoint.replays.order_by("-pk")
        live = replays.filter(state__in=Replay.UNDER_WAY).first()
        live = live or replays.filter(state=Replay.State.REQUESTED, is_recovery=True).first()
        ran = replays.filter(is_recovery=True, approved_at__isnull=False)
        if incident := self.endpoint.incidents.first():
            ran = ran.filter(approved_at__gte=incident.began_at)
        return live or ran.first()

    @property
    def marks(self) -> list[HandledMark]:
        """The credits by hand that the replay may cover."""
        return marks_within(self.replay.windows, self.replay.event_types) if self.replay else []

    @property
    def is_replay_live(self) -> bool:
        return self.replay is not None and self.replay.ended_at is None

    @cached_property
    def report(self) -> Report | None:
        return report(self.replay, self.now) if self.replay and self.replay.approved_at else None

    @property
    def step(self) -> Step:
        """The step of the checklist to work on now."""
        if self.replay and self.is_replay_live:
            if self.replay.is_under_way:
                return Step.FOLLOW
            return Step.APPROVE if self.passed_test else Step.TEST
        if not self.plan.slices:
            return Step.DONE
        if self.passed_test is None:
            # The test's own resend is what shows that a disabled endpoint is back.
            return Step.TEST if self.is_mended or self.open_test else Step.MEND
        return Step.REQUEST if self.is_mended else Step.MEND
