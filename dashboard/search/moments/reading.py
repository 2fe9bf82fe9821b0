"""Finds the minute that a sentence names, or the question to ask if that is uncertain."""

from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta, tzinfo

from django.utils import timezone
from django.utils.translation import gettext as _

from dashboard.search.moments import phrases
from dashboard.search.moments.choices import Choice
from dashboard.search.moments.clauses import Topic
from dashboard.search.moments.clocks import DAWN, MIDNIGHT, NIGHT, Clock, DayPart
from dashboard.search.moments.days import DAY, Day
from dashboard.search.moments.phrases import Phrases

MINUTE, HOUR = timedelta(minutes=1), timedelta(hours=1)
MAX_CLOCK_ERROR = 5 * MINUTE  # how far a customer's clock may be ahead of ours
JUST_NOW_LENGTH = 15 * MINUTE
MAX_AGE_OF_JUST_NOW = 3 * HOUR
MAX_CHOICES = 8
MAX_DAYS_OFFERED = 3


@dataclass(frozen=True)
class Reading:
    """Either a minute or a question. With a minute, `choices` holds the less likely readings."""

    minute: datetime | None
    question: str
    choices: list[Choice]
    pieces: list[tuple[str, bool]]
    zone: tzinfo | None
    is_day_assumed: bool = False
    is_rough: bool = False
    is_timestamp: bool = False  # it has seconds, so a program probably wrote it

    @property
    def answer(self) -> Choice | None:
        return Choice(self.minute, self.minute) if self.minute else None


def read(text: str, now: datetime) -> Reading | None:
    """Returns the text's reading, or None if the text says nothing about time."""
    found = phrases.find(text, now)
    now = now.astimezone(found.zone or timezone.get_default_timezone())
    reader = _Reader(found, now.replace(second=0, microsecond=0))
    if not found.strays:
        return reader.read()
    return reader.read_without_strays(_Reader(phrases.find(text, now, found.strays), reader.now))


def _minutes_of(reading: Reading) -> list[datetime]:
    if reading.minute:
        return [reading.minute]
    return [choice.first for choice in reading.choices if choice.is_minute]


def _on_recent_days(minutes: list[datetime]) -> list[datetime]:
    return [each - back * DAY for back in range(MAX_DAYS_OFFERED) for each in minutes]


class _Reader:
    def __init__(self, found: Phrases, now: datetime) -> None:
        self.found = found
        self.now = now
        self.days = found.days
        self.parts = [*found.parts, *(day.part for day in found.days if day.part)]
        # Noon and midnight count as times of day only if the sentence has no other.
        self.clocks = found.clocks or [
            Clock([part.hour], is_midnight=part is MIDNIGHT)
            for part in found.parts
            if part.hour is not None
        ]

    def read(self) -> Reading | None:
        found = self.found
        each_time = [self._minutes(clock) for clock in self.clocks]
        each_time += [[self.now - ago] for ago in found.times_ago]
        minutes = list(dict.fromkeys(minute for readings in each_time for minute in readings))

        if unclear := found.sentence.unclear:
            if found.foreign_zones:
                minutes = self._minutes_abroad() + minutes
            elif self.clocks and not self.days:
                minutes = _on_recent_days(minutes)
            words = ", ".join(f"“{word}”" for word in dict.fromkeys(unclear))
            question = _("Waybill did not understand %s.") % words
            return self._ask(question, minutes, [] if minutes else self._periods())
        if not minutes:
            return self._ask_for_the_time()
        if all(map(self._is_future, minutes)):
            return self._ask(_("That time has not come yet."), [each - DAY for each in minutes])
        if len({frozenset(readings) for readings in each_time}) > 1:
            between = Choice(min(minutes), max(minutes))
            return self._ask(_("That names more than one time."), minutes, [between])
        if self.clocks:
            return self._decide_clock(self.clocks[0], minutes)
        if self.days or self.parts:
            return self._decide_time_ago(minutes[0])
        return self._answer(minutes[0])

    def read_without_strays(self, strict: "_Reader") -> Reading | None:
        """Answers only from `strict`, which has just the phrases surely about the deposit."""
        with_strays, reading = self.read(), strict.read()
        if with_strays is None:
            return None
        others = _minutes_of(with_strays)
        if reading is None or not (strict.clocks or strict.found.times_ago):
            if not with_strays.minute:
                return with_strays
            question = _("That may not be the time of the deposit.")
            return self._ask(question, others, strict._periods())
        if reading.minute and self._are_strays_harmless(strict, reading.minute, with_strays.minute):
            return reading
        minutes = _minutes_of(reading)
        minutes += others if strict.days else others + _on_recent_days(minutes)
        periods = [choice for choice in reading.choices if not choice.is_minute]
        question = reading.question or _("That can be read in more than one way.")
        return self._ask(question, minutes, periods)

    def _are_strays_harmless(
        self, strict: "_Reader", minute: datetime, other: datetime | None
    ) -> bool:
        """Compares `minute`, read without the strays, and `other`, read with them."""
        topics = {stray.topic for stray in self.found.strays}
        days = [day for day in self.days if day not in strict.days]
        parts = [part for part in self.found.parts if part not in strict.found.parts]
        if other == minute and (strict.days or Topic.AFTERMATH not in topics):
            return True
        if days and Topic.UNKNOWN in topics:
            return False
        if strict.days or strict.found.times_ago:
            return other is None
        # No day was given, and a stray such as "all night" may show that it was not today.
        today = self.now.date()
        if days:
            return topics == {Topic.REQUEST} and all(min(day.dates) >= today for day in days)
        if parts and Topic.UNKNOWN in topics and other:
            return False
        return minute.date() == today and all(
            part is not NIGHT and part.start <= self.now.hour and minute.hour < part.end
            for part in parts
        )

    def _minutes_abroad(self) -> list[datetime]:
        """Returns the readings in the time zones of the places that were named."""
        readers = [_Reader(self.found, self.now.astimezone(z)) for z in self.found.foreign_zones]
        return [at for each in readers for clock in self.clocks for at in each._minutes(clock)]

    def _decide_clock(self, clock: Clock, minutes: list[datetime]) -> Reading:
        """Answers or asks for a sentence with one time of day, whose readings are `minutes`."""
        agreed = [minute for minute in minutes if self._fits_every_day(minute, clock)]
        if not agreed:
            return self._ask(_("That names more than one day."), minutes)
        disagreement = _("The time and the part of the day do not agree.")
        if not self._hours_in_parts(clock):
            return self._ask(disagreement, minutes)
        agreed = [each for each in agreed if not self._is_future(each)]
        if clock.has_leading_zero and self._hours(clock) != clock.hours:
            as_written = self._minutes(replace(clock, other_hours=[]))
            return self._ask(disagreement, agreed + as_written)
        if clock.may_be_amount:
            return self._ask(_("That number could be a time or an amount."), agreed)
        if clock.is_whole_hour:
            hours = [Choice(each, each + HOUR - MINUTE) for each in agreed]
            return self._ask(_("That is an hour, not a minute."), agreed, hours)
        if len(agreed) != 1:
            return self._ask(_("That can be read in more than one way."), agreed or minutes)
        is_long_ago = self.found.is_just_now and self.now - agreed[0] > MAX_AGE_OF_JUST_NOW
        if is_long_ago or any(day.is_doubtful for day in self.days):
            return self._ask(_("That may not be the day that was meant."), agreed)
        return self._answer(agreed[0], self._less_likely(clock, agreed[0]))

    def _decide_time_ago(self, minute: datetime) -> Reading:
        is_agreed = all(minute.date() in day.dates for day in self.days)
        if is_agreed and all(part.holds(minute.hour) for part in self.parts):
            return self._answer(minute)
        return self._ask(_("That names more than one time."), [minute], self._periods())

    def _ask_for_the_time(self) -> Reading | None:
        periods = self._periods()
        if not periods:
            return None
        if all(self._is_future(period.first) for period in periods):
            return self._ask(_("That time has not come yet."), [])
        return self._ask(_("That does not say at what time."), [], periods)

    def _minutes(self, clock: Clock) -> list[datetime]:
        """Returns every likely reading of a time of day, on any of the days named."""
        if self.days:
            return [minute for day in self.days for minute in self._minutes_on(day, clock)]
        hours = self._hours(clock)
        # At ten at night, "9:05" is as likely to be an hour ago as this morning.
        if not clock.is_24_hour and not self.parts and hours[0] < 10:
            evening = [self._at(self.now.date(), hour, clock) for hour in clock.other_hours]
            hours = hours + [each.hour for each in evening if each <= self.now]
        minutes = []
        for hour in hours:
            today = self._at(self.now.date(), hour, clock)
            if not self._is_future(today):
                minutes.append(today)
            if today > self.now:
                minutes.append(today - DAY)
        return minutes

    def _minutes_on(self, day: Day, clock: Clock) -> list[datetime]:
        is_at_night = clock.is_midnight or NIGHT in self.parts or MIDNIGHT in self.parts
        minutes = []
        for named in day.dates:
            for hour in self._hours(clock):
                if hour < DAWN and day.part is NIGHT:
                    dates = [named + DAY]
                elif hour < DAWN and is_at_night:
                    dates = [named, named + DAY]  # the night before that day, or the one after
                else:
                    dates = [named]
                minutes += [self._at(each, hour, clock) for each in dates]
        return minutes

    def _fits_every_day(self, minute: datetime, clock: Clock) -> bool:
        is_dated = not all(day.is_weekday for day in self.days)
        for day in self.days:
            readings = self._minutes_on(day, clock)
            if day.is_weekday and is_dated:
                if minute.weekday() not in {each.weekday() for each in readings}:
                    return False
            elif minute not in readings:
                return False
        return True

    def _hours(self, clock: Clock) -> list[int]:
        return self._hours_in_parts(clock) or clock.hours

    def _hours_in_parts(self, clock: Clock) -> list[int]:
        possible = clock.hours + clock.other_hours if self.parts else clock.hours
        return [hour for hour in possible if all(part.holds(hour) for part in self.parts)]

    def _less_likely(self, clock: Clock, minute: datetime) -> list[datetime]:
        others = []
        if not (clock.is_24_hour or self.parts or self.found.zone):
            for hour in clock.other_hours:
                others += self._minutes(replace(clock, hours=[hour], is_24_hour=True))
        if len(self.days) == 1:
            [day] = self.days
            others += self._minutes_on(replace(day, dates=day.other_dates), clock)
            is_relative_day = day.is_weekday or day.dates == [self.now.date() - DAY]
            if is_relative_day and minute.hour < DAWN and minute.date() in day.dates:
                others.append(minute + DAY)  # people count the small hours with the day before
        return [each for each in others if each != minute]

    def _periods(self) -> list[Choice]:
        """Returns the days, or parts of days, that a sentence with no time of day names."""
        if self.found.is_just_now:
            return [Choice(self.now - JUST_NOW_LENGTH, self.now)]
        part = self.parts[0] if self.parts else DayPart(0, 24)
        dates = [each for day in self.days for each in day.dates]
        if self.parts and not dates:
            dates = [self.now.date() if self.now.hour >= part.start else self.now.date() - DAY]
        midnights = [datetime.combine(each, time(), self.now.tzinfo) for each in dates]
        return [Choice(at + part.start * HOUR, at + part.end * HOUR - MINUTE) for at in midnights]

    def _at(self, day: date, hour: int, clock: Clock) -> datetime:
        return datetime.combine(day, time(hour, clock.minute), self.now.tzinfo)

    def _is_future(self, minute: datetime) -> bool:
        return minute > self.now + MAX_CLOCK_ERROR

    def _answer(self, minute: datetime, others: list[datetime] | None = None) -> Reading:
        found = self.found
        is_rough = found.is_rough or any(ago >= HOUR / 2 for ago in found.times_ago)
        around = [Choice(minute - HOUR / 2, minute + HOUR / 2)] if is_rough else []
        return Reading(
            minute,
            "",
            self._choices(others or [], around),
            found.sentence.pieces,
            found.zone,
            is_day_assumed=not self.days and not found.times_ago,
            is_rough=is_rough,
            is_timestamp=any(clock.has_seconds for clock in self.clocks),
        )

    def _ask(
        self, question: str, minutes: list[datetime], periods: list[Choice] | None = None
    ) -> Reading:
        choices = self._choices(minutes, periods or [])
        return Reading(None, question, choices, self.found.sentence.pieces, self.found.zone)

    def _choices(self, minutes: list[datetime], periods: list[Choice]) -> list[Choice]:
        every = dict.fromkeys([*(Choice(each, each) for each in minutes), *periods])
        return [each for each in every if not self._is_future(each.first)][:MAX_CHOICES]
