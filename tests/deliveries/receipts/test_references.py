import pytest

from deliveries.models import Reference
from deliveries.receipts import references
from tests.deliveries.receipts.files import inbox_of

# Each with the form in which 1.0.0 stored it.
MASKED = {
    "ORD-20260821-000123": "ORD-••••••••-••0123",
    "202608210001234": "•••••••••••1234",
    "INV ๒๕๖๙๐๘๒๑๐๐๐๑": "INV ••••••••๐๐๐๑",
    "21/08/2026 9876543210": "21/08/2026 ••••••3210",
}


def export(reference):
    return f"event_id,sequence,reference\nevt_1,1,{reference}\n"


def found(text):
    return [(each.event_id, each.text) for each in references.matching([text])]


@pytest.mark.parametrize("whole", MASKED)
def test_a_reference_is_kept_with_all_its_digits(desk, whole):
    desk.run(inbox=export(whole))
    assert found(whole.lower()) == [("evt_1", whole)]
    assert found(whole.replace("2026", "2025").replace("๒๕๖๙", "๒๕๖๘")) == []


@pytest.mark.parametrize(("whole", "masked"), MASKED.items())
def test_a_masked_reference_is_found_until_the_whole_one_replaces_it(desk, whole, masked):
    for event_id, text in [("evt_1", masked), ("evt_2", masked), ("evt_1", "X-••••••9999")]:
        Reference.objects.create(event_id=event_id, text=text)
    assert found(whole) == [("evt_1", masked), ("evt_2", masked)]
    desk.run(inbox=export(whole))
    assert found(whole) == [("evt_2", masked), ("evt_1", whole)]
    assert set(references.of_event("evt_1")) == {whole, "X-••••••9999"}


@pytest.mark.parametrize(
    ("text", "remark"),
    [
        ("sk_live_4eC39HqLyjWDarjtT1zdp7dc", "secret_references"),
        ("00020101021229370016A000000677010111", "secret_references"),
        ("\x1b[32mORD-7\x1b[0m", "unread_references"),
        ("2.02608E+14", "unread_references"),
    ],
)
def test_what_is_no_reference_is_left_out_with_a_remark(db, text, remark):
    inbox = inbox_of(export(text))
    assert (list(inbox.references), inbox.remarks[remark].line) == ([], 2)
