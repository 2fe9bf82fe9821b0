"""Reads the header of an inbox export: which column is which, and the zone of its times."""

import re
import unicodedata
from dataclasses import dataclass
from datetime import UTC, timedelta, timezone, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from deliveries.models.reconcile_report import Columns
from deliveries.receipts.cells import quoted

MAX_UNUSED_NAMES = 30
MAX_NAME_LENGTH = 80

# Each column's names, likeliest first, in lower case and with only their letters.
EVENT_ID = ("eventid", "xpgeventid", "webhookeventid", "gatewayeventid", "evtid", "event")
SEQUENCE = (
    *("sequence", "seq", "eventsequence", "eventseq", "gatewaysequence"),
    *("sequencenumber", "sequenceno", "seqno"),
)
RECEIVED = ("receivedat", "received", "receivedtime", "receivedon", "createdat", "timestamp")
REFERENCE = ("reference", "ref", "referenceid", "referenceno", "depositid", "orderid", "orderno")

# Other abbreviations are left out, since most have several meanings or hide summer time.
ZONE_WORDS = {
    **dict.fromkeys(["utc", "gmt", "z"], "UTC"),
    **dict.fromkeys(["ict", "bkk", "thai", "thailand", "ไทย", "เวลาไทย"], "Asia/Bangkok"),
    "jst": "Asia/Tokyo",
    "sgt": "Asia/Singapore",
}

_not_a_letter = re.compile(r"\(.*?\)|(?<=\w)\W*\[.*?\]|[\W_]")
_may_be_event_id = re.compile(r"(event|evt)(uu)?id$|^event$").search
_may_be_sequence = re.compile(r"(?<!con)seq(uence)?(no|num|number|id)?$").search
_offset = re.compile(r"(?:utc|gmt)? ?([-+−]) ?(0?\d|1[0-4])(?:[:.]?(00|30|45))?").fullmatch
_is_format = re.compile(r"(?:epoch|unix|ms|iso(?: ?8601)?| )+").fullmatch


@dataclass(frozen=True)
class Header:
    """An export's column names, and the place of each known column, counted from 0."""

    names: list[str]
    event_id: int
    sequence: int
    received: int | None
    zone: tzinfo
    references: list[int]
    # Columns that could be the event id or the sequence as well. Each row is checked for that.
    other_event_ids: list[int]
    other_sequences: list[int]

    def name(self, place: int) -> str:
        return quoted(self.names[place].strip())

    def columns(self) -> Columns:
        used = {self.event_id, self.sequence, self.received, *self.references}
        unused = [
            place for place, name in enumerate(self.names) if name.strip() and place not in used
        ]
        more = ["…"] if len(unused) > MAX_UNUSED_NAMES else []
        return Columns(
            event_id=self.name(self.event_id),
            sequence=self.name(self.sequence),
            received="" if self.received is None else self.name(self.received),
            zone=str(self.zone),
            references=[self.name(place) for place in self.references],
            unused=[self.name(place) for place in unused[:MAX_UNUSED_NAMES]] + more,
        )


def read(names: list[str], default_zone: tzinfo) -> Header | None:
    """Returns the header, or None unless the names include both required columns."""
    names = [unicodedata.normalize("NFKC", name) for name in names]  # for full-width brackets
    keys = [_key(name) for name in names]
    event_id, sequence = _place(keys, EVENT_ID), _place(keys, SEQUENCE)
    if event_id is None or sequence is None:
        return None
    received, zone = _received(names, default_zone)
    others = [(place, key) for place, key in enumerate(keys) if place not in (event_id, sequence)]
    return Header(
        names,
        event_id,
        sequence,
        received,
        zone,
        references=[place for place, key in others if key in REFERENCE],
        other_event_ids=[place for place, key in others if _may_be_event_id(key)],
        other_sequences=[place for place, key in others if _may_be_sequence(key)],
    )


def _key(name: str) -> str:
    return _not_a_letter.sub("", name[:MAX_NAME_LENGTH]).lower()


def _place(keys: list[str], wanted: tuple[str, ...]) -> int | None:
    return next((keys.index(key) for key in wanted if key in keys), None)


def _received(names: list[str], default_zone: tzinfo) -> tuple[int | None, tzinfo]:
    """Returns the place and zone of the received times. The column's name may give the zone."""
    for wanted in RECEIVED:
        spelling = re.compile(r"[\W_]*".join(wanted), re.IGNORECASE)
        for place, name in enumerate(names):
            if len(name) > MAX_NAME_LENGTH or not (match := spelling.search(name)):
                continue
            rest = f"{name[: match.start()]} {name[match.end() :]}".lower()
            note = " ".join(re.sub(r"[][()_,.'\"\ufeff](?!\d)|[][()_]", " ", rest).split())
            if not any(map(str.isalnum, note)) or _is_format(note):
                return place, default_zone
            if zone := _zone_named(note):
                return place, zone
            if _key(name) == wanted:  # so the rest is in brackets
                raise ValidationError(
                    _(
                        "The time zone in “%s” is not understood. Write it like (UTC), (UTC+7) "
                        "or (Asia/Bangkok), or leave it out."
                    )
                    % quoted(name.strip())
                )
    return None, default_zone


def _zone_named(note: str) -> tzinfo | None:
    note = re.sub(r"^(?:- ?|in )(?=[a-z])| time$|-$", "", note)
    if match := _offset(note):
        offset = timedelta(hours=int(match[2]), minutes=int(match[3] or 0))
        return timezone(offset if match[1] == "+" else -offset) if offset else UTC
    key = ZONE_WORDS.get(note) or _zones().get(note)
    return ZoneInfo(key) if key else None


@cache
def _zones() -> dict[str, str]:
    """Maps a header's spellings (asia/tokyo, asia tokyo, tokyo) to the tz database's names."""
    zones = {}
    for key in sorted(available_timezones()):
        spelling = key.lower().replace("_", " ")
        if "/" in key:
            zones[spelling] = zones[spelling.replace("/", " ")] = key
        if key.startswith(("Asia/", "Europe/")):
            zones[spelling.partition("/")[2]] = key
    return zones
