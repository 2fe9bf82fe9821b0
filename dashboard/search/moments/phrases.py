"""Collects a sentence's phrases about time, before they are combined into a reading."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from typing import TypeVar

from django.utils import timezone

from dashboard.forms.zones import NAMED_ZONE, zone_named
from dashboard.search.ids import ID
from dashboard.search.moments import clauses, clocks, days, leftovers, places
from dashboard.search.moments.clauses import Stray
from dashboard.search.moments.clocks import Clock, DayPart
from dashboard.search.moments.days import Day
from dashboard.search.moments.sentence import SKIPPED, WORD, WORD_END, Kind, Sentence, pattern

T = TypeVar("T")

_ZONE = pattern(rf"{WORD}{NAMED_ZONE}{WORD_END}")
_THAI_TIME = pattern(rf"(?:ตาม)?เวลา(?:ประเทศ)?ไทย | {WORD}(?:thai(?:land)?|bangkok|bkk)[ ]time")


@dataclass(frozen=True)
class Phrases:
    sentence: Sentence
    zone: tzinfo | None  # if one was typed
    foreign_zones: list[tzinfo]  # of the places that were named
    clocks: list[Clock]
    parts: list[DayPart]
    days: list[Day]
    times_ago: list[timedelta]
    strays: list[Stray]
    is_just_now: bool
    is_rough: bool


def find(text: str, now: datetime, without: Sequence[Stray] = ()) -> Phrases:
    """Takes the least ambiguous phrases first, so that later ones can't reuse their numbers."""
    sentence = Sentence(text)
    sentence.skip(leftovers.NOT_TIMES)
    for stray in without:
        for span in stray.spans:
            sentence.cover(span.start, span.end, SKIPPED)
    zone_names = [match[0] for match in sentence.take(_ZONE)]
    sentence.skip(ID)
    zone_names += ["ICT" for _match in sentence.take(_THAI_TIME)]
    sentence.label(Kind.ZONE)
    times = clocks.take(sentence, clocks.WITH_COLON)
    zone = _one_zone(sentence, zone_names + [clock.zone for clock in times if clock.zone], now)
    now = now.astimezone(zone or timezone.get_default_timezone())
    today = now.date()

    sentence.label(Kind.TIME)
    dates = days.take_dates(sentence, days.NUMERIC, today)
    sentence.label(Kind.DAY)
    times += clocks.take(sentence, *clocks.MARKED)
    times_ago = days.take_time_ago(sentence)
    sentence.label(Kind.TIME)
    is_just_now = bool(sentence.take(leftovers.JUST_NOW))
    dates += days.take_days_ago(sentence, today)
    dates += days.take_named(sentence, today)
    sentence.label(Kind.DAY)
    times += clocks.take_spoken(sentence)
    sentence.label(Kind.TIME)
    dates += days.take_relative(sentence, now)
    dates += days.take_weekdays(sentence, today)
    sentence.label(Kind.DAY)
    parts = clocks.take_parts(sentence)
    leftovers.skip_amounts(sentence)
    times += clocks.take(sentence, *clocks.BARE)
    times += clocks.take_loose(sentence)
    sentence.label(Kind.TIME)
    is_rough = bool(sentence.take(leftovers.ROUGHLY))
    strays = clauses.strays_in(sentence)
    foreign_zones = places.take_foreign_zones(sentence, now) if times and not zone else []
    leftovers.mark_unclear_words(sentence, [each for day in dates for each in day.dates], today)
    return Phrases(
        sentence=sentence,
        zone=zone,
        foreign_zones=foreign_zones,
        clocks=_unique(times),
        parts=_unique(parts),
        days=_unique(dates),
        times_ago=_unique(times_ago),
        strays=strays,
        is_just_now=is_just_now,
        is_rough=is_rough,
    )


def _unique(items: list[T]) -> list[T]:
    return [item for index, item in enumerate(items) if item not in items[:index]]


def _one_zone(sentence: Sentence, names: list[str], now: datetime) -> tzinfo | None:
    zones = [zone_named(name) for name in names]
    if None in zones or len({now.astimezone(zone).utcoffset() for zone in zones}) > 1:
        sentence.unclear += names
        return None
    return zones[0] if zones else None
