"""What people type stays whole, but for keys, QR payloads and possible account numbers."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.redaction.typed_text import redact_prose, redact_reference
from tests.gateway.redaction.test_redaction import QR, accounts

WHOLE = [
    "Handler rejected the signature: key rotated on Friday. Credited by hand, do not resend.",
    "Bad signature: mismatch. Token: expired, password: forgotten, secret: rotated.",
    "The token is invalid, and the signature is out-of-date: see whk_2026a",
    "signature: signature_invalid since the token: 2027-01-04",
    "Basic checks passed. The bearer instrument is irrelevant",
    "sequences 104233-104890",
    "104233 - 104890, 104233–104890, 99990-100020 and 104233 104234 104240",
    "เลขลำดับ 1042-1048900 หายไป",
    "ZD-2027010400123, ORD-20260821-000123, INV2027010400123 and TICKET#2027010400123",
    "ออเดอร์ORD-20260821-000123 1,250.50 บาท",
    "Paid 1250.50 2027-01-04 15:30:12, or 04/01/2570 15.30, ticket 123456 4-1-2570 11:12",
    "2027-01-03 08:12-2027-01-04 18:00, or 11.12-11.45 04.01.70",
    "โอน 500 1000 1500 บาท, HTTP 502 502 503 504 from 192.168.100.201",
    "Ticket #2027010400123, signature: sha256 mismatch",
    "evt_01K3M8QW7Z4N2VYB6H0RSTA9CD 0f8fad5b-d9cb-469f-a165-708677289501",
    "See https://desk.example.com:8443/tickets/48211, or write to ops:mali@example.com",
    "ลายเซ็นไม่ตรง: เปลี่ยนคีย์เมื่อวันศุกร์ เติมเครดิตเองแล้ว ห้ามส่งซ้ำ",
]
SECRETS = [
    "sk_live_ZQ9x",
    "whsec_ZQ9x+/=",
    QR.replace("SOMCHAI", "ZQ NAME"),
    "qr_payload: " + QR.replace("SOMCHAI", "ZQ NAME"),
    "X-PG-Signature: v1,kid=whk_2026a,t=1755749553,s=ZQ9x",
    "eyJhbGciOiJSUzI1NiJ9.ZQ.c2ln",
    "Bearer ZQ9x77ab",
    "password: ZQhunter2",
    "api_key=ZQ9x77ab",
    "postgres://app:ZQ@db.example.com/shop",
    "-----BEGIN RSA PRIVATE KEY-----\nZQ\n-----END RSA PRIVATE KEY-----",
]


@pytest.mark.parametrize("text", WHOLE)
def test_prose_stays_whole(text):
    assert redact_prose(text) == text


@pytest.mark.parametrize("rule", [redact_prose, redact_reference])
@pytest.mark.parametrize("secret", SECRETS)
def test_a_key_goes_and_the_sentence_around_it_stays(rule, secret):
    kept = rule(f"They sent {secret} by mistake. Do not resend.")
    assert "ZQ" not in kept
    assert kept.startswith("They sent ")
    assert kept.endswith("[redacted] by mistake. Do not resend.") or "[redacted]@db" in kept
    assert rule(kept) == kept


BEFORE = ["to ", "บัญชี", "acct-", "KTB", "Kasikorn-", "a/c", "#", "No.", "ORD-1 ", "11:12 ", ""]


@given(accounts(), st.sampled_from(BEFORE))
def test_an_account_number_keeps_only_its_last_four_digits(account, before):
    kept = redact_prose(f"{before}{account} today").removeprefix(before)
    assert sum(map(str.isdecimal, kept)) == 4
    assert kept.endswith(" today")


@pytest.mark.parametrize("account", ["12345-67890", "123.456.7890", "081 234 5678", "1234/567890"])
def test_an_account_does_not_pass_for_a_range_or_a_date(account):
    assert sum(map(str.isdecimal, redact_prose(account))) == 4


@given(st.from_regex(r"[1-9][0-9 -]{0,30}", fullmatch=True))
def test_a_reference_is_never_masked_for_its_digits(reference):
    assert redact_reference(reference) == reference


@given(st.lists(st.sampled_from([*WHOLE, *SECRETS, "123456789012", "\x00"]), max_size=4))
def test_what_was_shown_as_kept_is_not_changed_again(parts):
    kept = redact_prose(" ".join(parts))
    assert redact_prose(kept) == kept
