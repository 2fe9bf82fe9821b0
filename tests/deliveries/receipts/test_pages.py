import re
import tempfile
import uuid
from functools import partial

import pytest
from django.apps import apps
from django.core.exceptions import PermissionDenied
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test.client import BOUNDARY, MULTIPART_CONTENT, encode_multipart

from auditlog.models import Entry
from dashboard.sentences import reconcile as sentences
from dashboard.sentences import reconcile_scope
from deliveries.models import Reconciliation, reconcile_report
from deliveries.receipts import limits, references
from deliveries.receipts.reconciling import reconcile
from tests.deliveries.receipts.files import upload_of
from tests.support.world import DAY, ENDPOINT, MINUTE, START, at_once, words

URL = "/reconcile/"


def form(inbox, events=None, **more):
    files = {"inbox": inbox, "events": events}
    uploads = {
        name: SimpleUploadedFile(name, text.encode()) for name, text in files.items() if text
    }
    return {"endpoint": ENDPOINT, **uploads, **more}


def test_support_uploads_both_files_and_gets_a_step_for_each_gap(desk, world):
    _, failing, _ = desk.emit(None, 500, None)
    lost = desk.emit_while_disabled(2)
    _, dropped, _ = desk.emit(None, None, None)
    world.advance(5 * DAY)
    world.sync("deliveries")

    support = world.visitor("support")
    page = support.submit(URL, form(desk.inbox(without=[dropped]), desk.events(without=lost)))
    text = words(page)
    assert "4 sequences are missing. The inbox and the gateway disagree about 1 event." in text
    assert "Sequence 4–5, after" in text
    assert "then resend" in text
    assert "Delivered, but not in the inbox 1" in text
    assert f'href="/events/{failing}/"' in page.content.decode()
    assert Reconciliation.objects.get().made_by == support.person


def test_an_auditor_reads_results_and_makes_none(desk, world):
    desk.emit(None, 500, None)
    desk.run()
    auditor, made = world.visitor("auditor"), Reconciliation.objects.get()
    assert "1 sequence is missing" in auditor.read(URL)
    assert "Find the gaps" not in auditor.read(URL)
    assert "still trying" in auditor.read(made.get_absolute_url())
    assert auditor.post(URL, form(desk.inbox())).status_code == 403
    with upload_of(desk.inbox()) as upload, pytest.raises(PermissionDenied):
        reconcile(auditor.person, ENDPOINT, upload)
    assert world.visitor("admin").get(made.get_absolute_url()).status_code == 403
    assert Reconciliation.objects.count() == 1


def test_a_large_upload_touches_no_file_and_leaves_no_payload(desk, world, monkeypatch, settings):
    desk.emit(None, 500, None)
    world.sync("deliveries")
    support = world.visitor("support")
    support.handler.enforce_csrf_checks = True
    support.get(URL)
    events = desk.events() + " " * 2 * settings.FILE_UPLOAD_MAX_MEMORY_SIZE
    monkeypatch.setattr(tempfile, "tempdir", "/no/such/folder")

    assert support.post(URL, form(desk.inbox(), events)).status_code == 403
    token = support.cookies[settings.CSRF_COOKIE_NAME].value
    assert (
        support.post(URL, form(desk.inbox(), events, csrfmiddlewaretoken=token)).status_code == 302
    )
    stored = repr([list(model.objects.values()) for model in apps.get_models()])
    assert "00020101021" in events
    assert "00020101021" not in stored


def test_an_oversized_upload_is_refused_by_its_header_alone(world):
    page = world.visitor("support").post(URL, CONTENT_LENGTH=str(limits.MAX_BYTES + 1))
    assert (page.status_code, page.wsgi_request._read_started) == (413, False)
    assert "over 256 MB" in words(page)


def test_a_refusal_is_shown_beside_its_file_as_text(world):
    page = world.visitor("support").post(URL, form("event_id,sequence\nevt_1,<b>1</b>", "<html>"))
    assert page.status_code == 400
    assert "Line 2 of the inbox export: “<b>1</b>” is not a sequence" in words(page)
    assert "Line 1 of the events file is not JSON" in words(page)
    assert not Reconciliation.objects.exists()


def test_files_that_contradict_each_other_are_refused_on_the_page(world):
    files = form("event_id,sequence\nevt_1,1", '{"id": "evt_2", "sequence": 1}')
    page = world.visitor("support").post(URL, files)
    assert page.status_code == 400
    assert "The two files disagree about sequence 1" in words(page)


def test_the_files_may_come_in_either_order(world):
    files = form("event_id,sequence\nevt_1,1\nevt_2,", '{"id": "evt_2", "sequence": 2}')
    page = world.visitor("support").submit(URL, dict(reversed(files.items())))
    assert "2 events, sequences 1 to 2" in words(page)


def test_a_file_input_that_was_left_empty_is_no_file(world):
    body = encode_multipart(BOUNDARY, form("event_id,sequence\nevt_1,1", "{}"))
    body = body.replace(b'filename="events"', b'filename=""').replace(b"{}", b"")
    assert world.visitor("support").generic("POST", URL, body, MULTIPART_CONTENT).status_code == 302
    assert Reconciliation.objects.get().summary.events_given is None


@pytest.mark.parametrize(
    "damage",
    [
        lambda body: body[: body.index(b"evt_2")],
        lambda body: body.replace(b'name="events"', b'name="inbox"'),
        lambda body: body.replace(ENDPOINT.encode(), b"x" * 5000),
    ],
    ids=["cut off", "a file twice", "a long field"],
)
def test_a_damaged_form_gives_no_result(world, damage):
    body = encode_multipart(BOUNDARY, form("event_id,sequence\nevt_1,1\nevt_2,2", '{"data": []}'))
    page = world.visitor("support").generic("POST", URL, damage(body), MULTIPART_CONTENT)
    assert page.status_code == 400
    assert not Reconciliation.objects.exists()


def test_an_inbox_that_the_mirror_does_not_know_is_not_said_to_agree(world):
    world.sync("deliveries")
    page = world.visitor("support").submit(URL, form("event_id,sequence\nevt_1,1\nevt_2,2"))
    assert "Check that it is this endpoint's inbox" in words(page)
    assert "agree" not in words(page)


def test_many_gaps_are_all_counted_and_listed_a_page_at_a_time(desk, world, monkeypatch):
    monkeypatch.setattr(reconcile_report, "PAGE_SIZE", 20)
    inbox = "event_id,sequence\n" + "".join(f"evt_{n},{2 * n}\n" for n in range(31))
    assert len(desk.gaps(inbox=inbox)) == 30
    support, url = world.visitor("support"), Reconciliation.objects.get().get_absolute_url()
    assert "The first 10 of 30. Show more" in support.read(url)
    assert "1 to 20 of 30 Next" in support.read(url, all="unmatched")
    for page in (2, 99):
        assert "— 59 — 21 to 30 of 30 Previous" in support.read(url, all="unmatched", page=page)


def test_a_double_click_makes_one_result_and_other_files_make_another(desk, world):
    first, *_ = desk.emit(None, None, None)
    world.sync("deliveries")
    support, same = world.visitor("support"), uuid.uuid4()
    assert 'name="submission"' in support.get(URL).content.decode()

    def send(inbox, events=None, submission=same):
        return support.post(URL, form(inbox, events, submission=submission))["Location"]

    assert send(desk.inbox()) == send(desk.inbox())
    assert Entry.objects.filter(action="reconciliation.made").count() == 1
    send(desk.inbox(without=[first]))
    send(desk.inbox(), desk.events())
    send(desk.inbox(), submission=uuid.uuid4())
    assert Reconciliation.objects.count() == 4
    world.advance(2 * MINUTE)  # gone back to the form, to see how things stand now
    send(desk.inbox())
    assert Reconciliation.objects.count() == 5


def test_two_clicks_that_race_make_one_result(desk, world):
    desk.emit(None, None)
    inbox, same = desk.inbox(), uuid.uuid4()
    tabs = [world.visitor("support") for _ in range(2)]
    one, other = at_once(*(partial(tab.post, URL, form(inbox, submission=same)) for tab in tabs))
    assert one["Location"] == other["Location"] == Reconciliation.objects.get().get_absolute_url()


def test_the_page_says_which_columns_and_zone_it_read(world):
    inbox = "id,Event ID,seq,received_at (GMT+9),ref,<b>note</b>\n1,evt_1,1,2026-08-21 09:00,a,b"
    text = words(world.visitor("support").submit(URL, form(inbox)))
    assert "Event id columnEvent IDSequence columnseqTime columnreceived_at (GMT+9)" in text
    assert "give noneUTC+09:00Reference columnsrefColumns not usedid, <b>note</b>" in text
    assert "Period21 Aug 07:00" in text


def stored_by_the_first_release(world, findings=(), **counts):
    overview = {
        "rows": 3,
        "first": 1,
        "last": 3,
        "start": None,
        "end": None,
        "events_given": None,
        "is_mirror_reliable": True,
        "remarks": [],
        "gaps": {},
        "sequences": {},
        "mismatches": {},
        **counts,
    }
    world.sync("deliveries")
    findings = {"gaps": list(findings), "mismatches": []}
    made = world.endpoint.reconciliations.create(
        made_at=START, overview=overview, findings=findings
    )
    return made.get_absolute_url()


def test_an_all_clear_of_the_first_release_is_no_longer_one(world):
    url = stored_by_the_first_release(world)
    support = world.visitor("support")
    for page in (support.get(url), support.get(URL)):
        assert "agree" not in words(page)
        assert "not everything could be checked" in words(page)
        assert not re.search(r'class="(answer|evidence) good', page.content.decode())
    assert "looked only for gaps inside the file" in support.read(url)


def test_the_findings_of_the_first_release_open_and_say_where_they_were_cut(world):
    gap = {"first": 2, "last": 9, "reason": "stopped", "at": None, "is_by_time": False}
    url = stored_by_the_first_release(
        world,
        [gap | {"event_ids": ["evt_a", "evt_b", "evt_c"]}],
        gaps={"stopped": 1500},
        sequences={"stopped": 1507},
        remarks=[{"kind": "waiting_later", "count": 4, "line": 0}],
    )
    text = world.visitor("support").read(url, all="stopped", page=2)
    assert "1,507 sequences are missing" in text
    assert "evt_a evt_b evt_c … 2–9" in text
    assert "of 1,500. Reconcile again to list them all." in text


def test_references_are_kept_once_without_secrets_and_found_in_any_case(desk):
    inbox = (
        "event_id,sequence,reference,deposit_id\n"
        "evt_1,1,ORD-7,dep_01K3M8QW7Z4N2VYB\nevt_2,2,ORD-7,\n"
        "evt_3,3,ฝาก 123-4-56789-0,\nevt_4,4,00020101021229370016A0,NULL\n"
    )
    desk.run(inbox=inbox)
    desk.run(inbox=inbox)

    def found(*texts):
        return [reference.event_id for reference in references.matching(texts)]

    assert found("ord-7") == ["evt_1", "evt_2"]
    assert found("no such", "DEP_01k3m8qw7z4n2vyb") == ["evt_1"]
    assert found("ฝาก 123-4-56789-0") == ["evt_3"]
    assert found() == found("") == found("ORD") == []
    assert set(references.of_event("evt_1")) == {"ORD-7", "dep_01K3M8QW7Z4N2VYB"}
    assert references.of_event("evt_3") == ["ฝาก 123-4-56789-0"]
    assert references.of_event("evt_4") == []


def test_every_kind_of_finding_has_its_words():
    assert set(sentences.GAPS) == set(reconcile_report.Reason)
    assert set(reconcile_scope.REMARKS) == set(reconcile_report.Remark.Kind)
    assert set(reconcile_scope.DOUBTS) == set(reconcile_report.Doubt)
    assert set(sentences.LOOKS) == set(reconcile_report.Verdict)
