import tempfile

import pytest
from django.apps import apps
from django.core.exceptions import PermissionDenied
from django.core.files.uploadedfile import SimpleUploadedFile

from dashboard.sentences import reconcile as sentences
from deliveries.models import Reconciliation
from deliveries.reconcile import limits, references, report
from deliveries.reconcile.reconciling import reconcile
from tests.reconcile.files import inbox_of
from tests.support.world import DAY, ENDPOINT, words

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
    with pytest.raises(PermissionDenied):
        reconcile(auditor.person, ENDPOINT, inbox_of(desk.inbox()))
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
    page = world.visitor("support").post(URL, CONTENT_LENGTH=str(limits.MOST_BYTES + 1))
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


def test_an_inbox_that_the_mirror_does_not_know_is_not_said_to_agree(world):
    world.sync("deliveries")
    page = world.visitor("support").submit(URL, form("event_id,sequence\nevt_1,1\nevt_2,2"))
    assert "Check that it is this endpoint's inbox" in words(page)
    assert "agree" not in words(page)


def test_many_gaps_are_all_counted_and_the_first_are_listed(desk, world, monkeypatch):
    monkeypatch.setattr(report, "KEPT_OF_EACH_KIND", 20)
    inbox = "event_id,sequence\n" + "".join(f"evt_{n},{2 * n}\n" for n in range(31))
    assert len(desk.gaps(inbox=inbox)) == 30
    support, url = world.visitor("support"), Reconciliation.objects.get().get_absolute_url()
    assert "The first 10 of 30. Show more" in support.read(url)
    assert "The first 20 of 30." in support.read(url, all="unmatched")


def test_references_are_kept_once_redacted_and_found_in_any_case(desk):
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
    assert references.of_event("evt_3") == ["ฝาก •••-•-••789-0"]
    assert references.of_event("evt_4") == []


def test_every_kind_of_finding_has_its_words():
    assert set(sentences.GAPS) == set(report.Reason)
    assert set(sentences.REMARKS) == set(report.Remark.Kind)
    assert set(sentences.LOOKS) == set(report.Verdict)
