"""The judge must be able to find each breach, or a clean run means nothing."""

from datetime import timedelta

import pytest

from tests.faults.harness import verdict
from tests.faults.harness.browser import Answer
from tests.faults.harness.mischief import KINDS, timetable
from tests.support.world import START

CHAINED = """\
Traceback (most recent call last):
  File "a.py", line 1
AttributeError: handled

During handling of the above exception, another exception occurred:

Traceback (most recent call last):
  File "a.py", line 2
{}: raised
"""


def call(second=0, key="k", delivery="whd_1", status=200):
    path = f"/v1/bo/webhooks/whep_A/deliveries/{delivery}/resend"
    return {"path": path, "key": key, "status": status, "at": START + timedelta(seconds=second)}


def act(key):
    return {"key": key, "endpoint": "whep_A", "delivery_id": "whd_1", "body": None}


def test_a_seed_fixes_the_timetable_and_every_kind_is_in_it():
    assert timetable(1, 100, 60) == timetable(1, 100, 60) != timetable(2, 100, 60)
    assert {fault.kind for fault in timetable(1, len(KINDS), 60)} == set(KINDS)


def test_a_lost_command():
    assert verdict.lost_commands({"a", "b"}, [act("a")]) == ["lost: b"]


def test_a_second_key_is_a_breach_and_a_second_try_is_not():
    assert not verdict.repeated_commands([call(), call()], [act("k")])
    assert verdict.repeated_commands([call(), call(key="other")], [act("k")])
    assert verdict.repeated_commands([], [act("k"), act("other")])


def test_a_credit_made_twice_or_never():
    ledger = {"entries": [{"event_id": each} for each in "abb"]}
    assert len(verdict.wrong_credits("whep_A", ledger, [{"id": each} for each in "abc"])) == 2


def test_an_event_resent_twice_never_or_unasked():
    rows = [{"event_id": each, "resend": True} for each in "abbd"]
    assert len(verdict.wrong_resends("whep_A", rows, {"a", "b", "c"})) == 3


def test_an_eleventh_resend_in_a_minute():
    ten = [call(second, delivery=f"whd_{second}") for second in range(10)]
    assert not verdict.exceeded_quota([*ten, call(60)])
    assert verdict.exceeded_quota([*ten, call(59)])
    assert verdict.exceeded_quota([call(status=429)])


def test_a_mirror_that_lags_lacks_or_repeats():
    row = dict.fromkeys(["id", *verdict.MIRRORED], "x")
    assert verdict.unequal_deliveries([row], [row | {"status": "delivered"}])
    assert verdict.unequal_deliveries([], [row])
    record = {"id": "act_1", "created_at": START.isoformat(), "source": "gateway"}
    assert verdict.unequal_logs("action", [record, record], "id", [record], "id")
    assert verdict.unrecorded_commands([], [act("k")])


@pytest.mark.parametrize(("status", "part"), [(500, "database"), (503, "provider")])
def test_only_its_own_fault_excuses_an_error_page_and_only_while_it_lasts(status, part):
    answers = [Answer("/", status, began=10, ended=11)]
    assert not verdict.failed_pages(answers, {part: [(9, 12)]})
    assert verdict.failed_pages(answers, {part: [(1, 9)]})
    others = {"database", "provider", "redis"} - {part}
    assert verdict.failed_pages(answers, {other: [(9, 12)] for other in others})


def test_an_error_in_a_log_that_no_fault_of_that_time_explains():
    def surprises(error, **outages):
        logged = f"{START:%Y-%m-%dT%H:%M:%S%z} ERROR django It failed\n{CHAINED.format(error)}"
        at = START.timestamp()
        outages = {part: [(at + start, at + start + 2)] for part, start in outages.items()}
        return verdict.surprises({"web": logged}, outages)

    lost_database, lost_redis = (
        "django.db.utils.OperationalError",
        "redis.exceptions.ConnectionError",
    )
    assert not surprises(lost_database, database=-1)
    assert not surprises(lost_redis, redis=-1)
    assert surprises(lost_database, database=-60)
    assert surprises(lost_database, database=5)
    assert surprises(lost_database, redis=-1)
    assert surprises(lost_redis, database=-1)
    assert surprises("KeyError", database=-1)[0].endswith("KeyError: raised")
    assert verdict.surprises({"postgres": "ERROR:  deadlock detected"}, {})


def test_a_run_that_put_nothing_to_the_test():
    def untested(calls, slices):
        sent = [{"kind": "replay", "endpoint": endpoint} for endpoint in slices]
        return verdict.untested(calls, sent, min_retried=1, min_slices=2)

    assert not untested([call(status=None), call()], "AA")
    assert untested([call(), call(key="other")], "AA")
    assert untested([call(status=401), call()], "AA")
    assert untested([call(status=None), call()], "AB")


def test_a_process_that_exits_by_itself():
    assert verdict.exits({"beat": [""], "web1": []}) == ["beat exited by itself: "]
