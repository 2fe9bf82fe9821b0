"""The working table: its order, its isolation, and that nothing stays in it."""

import gc
import json
import tracemalloc
from operator import itemgetter
from unittest import mock

import pytest
from django.core.exceptions import ValidationError
from hypothesis import given, settings
from hypothesis import strategies as st

from accounts.models import SYSTEM
from db import keyset
from deliveries import tasks
from deliveries.models import Reconciliation, StagedItem, Workspace, reconcile_report
from deliveries.models.reconcile import FindingsPage
from deliveries.receipts import staging
from deliveries.receipts.reconciling import reconcile
from deliveries.receipts.staging import StagedList
from tests.deliveries.receipts.files import inbox_of, upload_of
from tests.support.world import DAY, ENDPOINT, HOUR, START

pytestmark = pytest.mark.database

INBOX = "event_id,sequence\nevt_1,1\nevt_3,3\nevt_5,5\n"


def is_clean():
    loose_pages = FindingsPage.objects.filter(reconciliation=None)
    return not (Workspace.objects.exists() or StagedItem.objects.exists() or loose_pages.exists())


@pytest.mark.django_db
@mock.patch.object(keyset, "BATCH", 3)
@mock.patch.object(staging, "BATCH", 4)
@settings(max_examples=50)
@given(st.lists(st.tuples(st.sampled_from("1234"), st.integers(0, 9)), max_size=30))
def test_a_staged_list_sorts_stably_across_the_edges_of_its_batches(items):
    workspace = Workspace.objects.create(created_at=START)
    staged = StagedList(workspace, "pairs", tuple[str, int], itemgetter(0))
    for item in items:
        staged.append(item)
    assert (len(staged), list(staged)) == (len(items), sorted(items, key=itemgetter(0)))


def test_two_uploads_at_once_do_not_see_each_other(db):
    with upload_of(INBOX) as one, upload_of("event_id,sequence\nevt_1,2\nevt_9,3") as other:
        assert [event.sequence for event in one.events()] == [1, 3, 5]
        assert one.lacking(["evt_3", "evt_9"]) == {"evt_9"}
        assert other.lacking(["evt_3", "evt_9"]) == {"evt_3"}


def test_nothing_stays_after_a_result_a_repeat_or_a_refusal(world, monkeypatch):
    monkeypatch.setattr(reconcile_report, "PAGE_SIZE", 1)
    monkeypatch.setattr(staging, "DELETE_BATCH", 4)
    for _ in range(2):
        with upload_of(INBOX) as upload:
            reconcile(SYSTEM, ENDPOINT, upload, submission="the same")
    with pytest.raises(ValidationError):
        inbox_of(INBOX + "evt_9,3")
    assert is_clean()
    assert FindingsPage.objects.get().reconciliation == Reconciliation.objects.get()


def test_what_a_crash_left_is_pruned_and_a_pruned_upload_gives_no_result(world):
    with upload_of(INBOX) as upload:
        world.advance(HOUR)
        tasks.prune_history()
        assert StagedItem.objects.count() == 3
        world.advance(DAY)
        tasks.prune_history()
        assert is_clean()
        with pytest.raises(Workspace.DoesNotExist):
            reconcile(SYSTEM, ENDPOINT, upload)
    assert not Reconciliation.objects.exists()


def test_only_parsed_and_redacted_text_is_staged(db):
    key, qr = "sk_live_4eC39HqLyjWDarjtT1zdp7dc", "00020101021229370016A000000677010111"
    inbox = f"event_id,sequence,reference,note\nevt_1,1,{key},private\n"
    events = json.dumps([{"id": "evt_2", "sequence": 2, "type": key, "data": {"qr": qr}}])
    with upload_of(inbox, events):
        staged = repr(list(StagedItem.objects.values()))
    assert "evt_2" in staged
    assert not any(secret in staged for secret in (key, qr, "private"))


@pytest.mark.slow
def test_an_event_in_both_files_is_held_in_under_fifty_bytes(db):
    ids = [f"evt_{number * 7**40 % 10**26:026}" for number in range(20_000)]
    text = "event_id,sequence\n" + "".join(f"{pk},{n}\n" for n, pk in enumerate(ids))
    reply = json.dumps({"data": [{"id": pk, "sequence": n} for n, pk in enumerate(ids)]})
    inbox_of(INBOX)  # so that what is loaded on first use is not counted
    tracemalloc.start()
    try:
        with upload_of(text, reply) as upload:
            gc.collect()
            held, _peak = tracemalloc.get_traced_memory()
            tracemalloc.stop()
            assert sum(event.is_in_both for event in upload.events()) == len(ids)
    finally:
        tracemalloc.stop()
    assert held < 50 * len(ids)
