from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from django.core.exceptions import ValidationError
from hypothesis import given
from hypothesis import strategies as st

from dashboard.forms.dates import parse
from tests.gateway.redaction.test_redaction import THAI_DIGITS

BANGKOK = ZoneInfo("Asia/Bangkok")


@pytest.mark.parametrize(
    ("text", "start", "length"),
    [
        ("2569-08-21", "2026-08-21 00:00", timedelta(days=1)),
        ("29/02/2567", "2024-02-29 00:00", timedelta(days=1)),
        (" 1.2.2026 ", "2026-02-01 00:00", timedelta(days=1)),
        ("21 august 2026", "2026-08-21 00:00", timedelta(days=1)),
        ("21-Aug-2026 9:05", "2026-08-21 09:05", timedelta(minutes=1)),
        ("21 ส.ค. 2569 เวลา 11.12 น.", "2026-08-21 11:12", timedelta(minutes=1)),
        ("๒๑ สิงหาคม พ.ศ. ๒๕๖๙", "2026-08-21 00:00", timedelta(days=1)),
        ("2026-08-21T04:12:33.940Z", "2026-08-21 11:12:33", timedelta(seconds=1)),
        ("2026-08-21 04:12:05 UTC", "2026-08-21 11:12:05", timedelta(seconds=1)),
        ("2026-08-21 04:12:05+00", "2026-08-21 11:12:05", timedelta(seconds=1)),
        ("2026-08-21 12:12 gmt+8", "2026-08-21 11:12", timedelta(minutes=1)),
        ("2026-08-20 22:42 -0530", "2026-08-21 11:12", timedelta(minutes=1)),
        ("21 Aug 2026 11:12 Asia/Bangkok", "2026-08-21 11:12", timedelta(minutes=1)),
        ("21 สิงหา 2569 11.12 น. (ICT)", "2026-08-21 11:12", timedelta(minutes=1)),
        ("2026-08-21 UTC", "2026-08-21 07:00", timedelta(days=1)),
        ("2026-08-21 11:12+07:00", "2026-08-21 11:12", timedelta(minutes=1)),
    ],
)
def test_spellings(text, start, length):
    period = parse(text, BANGKOK)
    assert period.start == datetime.fromisoformat(start).replace(tzinfo=BANGKOK)
    assert period.end - period.start == length


@pytest.mark.parametrize(
    "text",
    ["21/08/69", "08/21/2026", "29/02/2569", "2026-08-21 25:00", "21 Smarch 2026", "0001-01-01"]
    + [f"2026-08-21 11:12{zone}" for zone in ("+23:59", "-16", "+07:75", " CST", " Asia/Nowhere")],
)
def test_what_is_ambiguous_or_impossible_gets_a_message(text):
    with pytest.raises(ValidationError):
        parse(text, BANGKOK)


@given(
    st.dates(date(1990, 1, 1), date(2100, 1, 1)),
    st.sampled_from(["{y}-{m:02}-{d:02}", "{d}/{m}/{y}", "{d:02}-{m:02}-{y}", "{y}/{m}/{d}"]),
    st.sampled_from([0, 543]),
    st.booleans(),
)
def test_any_day_reads_the_same_in_either_era_and_script(day, spelling, era, in_thai):
    text = spelling.format(y=day.year + era, m=day.month, d=day.day)
    assert parse(text.translate(THAI_DIGITS) if in_thai else text, BANGKOK).start.date() == day


@given(st.text("0123456789๑๒-/.: TZ+น", max_size=25))
def test_nothing_typed_crashes_it(text):
    try:
        period = parse(text, BANGKOK)
    except ValidationError:
        return
    assert period.start < period.end
