import html
import json
import random
import re
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.redaction import MAX_DEPTH, redact, redact_text
from gateway.redaction.originals import Original
from gateway.schemas import is_usable_id
from tests.gateway.redaction.error_pages import DIAGNOSES, SECRETS, SPELLINGS

QR = (
    "00020101021229370016A000000677010111011300668123456785802TH5"
    "909SOMCHAI J54071500.0053037646304AB12"
)
THAI_DIGITS = str.maketrans("0123456789", "๐๑๒๓๔๕๖๗๘๙")

secret_keys = st.sampled_from(
    ["qr_payload", "QR_PAYLOAD", "qrPayload", "PG-Signature", "X-PG-Signature", "secret_key"]
)
secret_values = st.from_regex(r"ZQ[A-Za-z0-9]{8,30}", fullmatch=True)
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters()),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(st.characters()), inner),
    max_leaves=15,
)
WRAPPERS = [
    lambda value: [1, value],
    lambda value: {"error": {"details": value}},
    json.dumps,
    lambda value: f"Traceback: body={json.dumps(value)} ผิดพลาด",
]


@st.composite
def accounts(draw):
    digits = draw(st.from_regex(r"[1-9][0-9]{9,14}", fullmatch=True))
    separator = draw(st.sampled_from(["", "-", " "]))
    spelt = separator.join([digits[:3], digits[3], digits[4:9], digits[9:]])
    return spelt.translate(THAI_DIGITS) if draw(st.booleans()) else spelt


@given(secret_keys, secret_values, st.lists(st.sampled_from(WRAPPERS), max_size=4))
def test_a_secret_key_is_found_at_any_depth_and_under_any_escaping(key, secret, wrappers):
    value = {"amount": 100, key: secret}
    for wrap in wrappers:
        value = wrap(value)
    assert secret not in json.dumps(redact(value))


@given(secret_keys, secret_values, st.integers(0, 2), st.integers(0, 120))
def test_a_secret_is_found_wherever_the_text_is_cut_off(key, secret, escapes, cut):
    text = json.dumps({"id": 1, key: f'a"b {secret}', "more": 2})
    for _ in range(escapes):
        text = json.dumps({"body": text})
    assert "ZQ" not in redact_text(text[:cut])


@pytest.mark.parametrize("spell", [str, html.escape, quote, repr])
@pytest.mark.parametrize(
    "text",
    [
        '{"qr_payload": "ZQ secret"}',
        "{'qr_payload': 'ZQ secret'}",
        "qr_payload=ZQsecret&amount=5",
        '{"qr_payload": {"text": "ZQ"}}',
        "X-PG-Signature: v1,kid=whk_2026a,t=1755749553,s=ZQ",
        "Authorization: Bearer ZQ",
        "key sk_live_ZQ was refused",
    ],
)
def test_secrets_as_error_pages_spell_them(text, spell):
    assert "ZQ" not in redact_text(spell(text))


@pytest.mark.parametrize(
    "text",
    [
        f"cannot parse {QR}",
        f"ไม่พบ{QR}ในระบบ",
        f"ref_{QR}",
        QR[:40],
        "bad header v1,kid=whk_2026a,t=1755749553,s=SOMCHAI",
        "<qr_payload>SOMCHAI</qr_payload>",
        "token eyJhbGciOiJSUzI1NiJ9.SOMCHAI.c2ln",
    ],
)
def test_secrets_are_found_by_their_shape(text):
    assert not {"SOMCHAI", "0016A0", "0066"} & {
        part for part in ("SOMCHAI", "0016A0", "0066") if part in redact_text(text)
    }


@pytest.mark.parametrize(
    "text",
    [
        "[HTTP_PG_SIGNATURE] => ZQ",
        "[HTTP_PG_SIGNATURE] =&gt; ZQ",
        '["PG-Signature"]=>\n  string(44) "ZQ"',
        '<td>HTTP_PG_SIGNATURE</td>\n<td class="code"><pre>&#x27;ZQ&#x27;</pre>',
        '{"name":"PG-Signature","value":"ZQ"}',
        '[["PG-Signature", "ZQ"]]',
        "h=v1%2Ckid%3Dwhk_2026a%2Cs%3DZQ",
        "got v1,kid=whk_2026a,s=3r\\/ZQ",
    ],
)
def test_signatures_as_frameworks_dump_them(text):
    assert "ZQ" not in redact_text(text)


@pytest.mark.parametrize(
    "text",
    [
        "bank_KTB1234567890",
        "kbank_1234567890TH",
        "123&nbsp;4&nbsp;56789&nbsp;0",
        "123%204%2056789%200",
        "123/4/56789/0",
        "123.4.56789.0",
        "123 - 4 - 56789 - 0",
        "account_no: 12345 67890",
    ],
)
def test_accounts_in_odd_spellings(text):
    assert not set("12345") & set(redact_text(text).replace("%20", "").replace("%2", ""))


@given(
    accounts(),
    st.sampled_from(["", "บัญชี", "acct", "to ", "no.", "acc_", "2026-08-21 "]),
    st.sampled_from(["", "ไม่ถูกต้อง", " x", ".", "x"]),
    st.booleans(),
)
def test_an_account_keeps_only_its_last_four_digits(account, before, after, is_escaped):
    text = before + account + after
    result = json.loads(redact_text(json.dumps(text))) if is_escaped else redact_text(text)
    kept = [char for char in result.removeprefix("2026-08-21") if char.isdigit()]
    assert kept == [char for char in account if char.isdigit()][-4:]


def test_accounts_are_masked_as_numbers_and_under_their_keys():
    record = {
        "to": 1234567890,
        "account_number": "12-345678",
        "headers": [["PG-Signature", "abc"], {"name": "Authorization", "value": "abc"}],
    }
    assert redact(record) == {
        "to": "••••••7890",
        "account_number": "••-••5678",
        "headers": [
            ["PG-Signature", "[redacted]"],
            {"name": "Authorization", "value": "[redacted]"},
        ],
    }


@pytest.mark.parametrize(
    "value",
    [
        "whd_01K3M8QX4C7RZ2XT5NBVKD9H0P and evt_01K31234567890123ABCDEFGHJ",
        "evt_01K3000201234567ABCDEFGHJK",
        "2026-08-21T04:12:33.940Z, 2026-08-21 04:12:33+07:00",
        "550e8400-1234-5678-9012-446655440000",
        "digest 0123456789012345678901234567abcd",
        "1,234,567,890.50 บาท or 1234567890.50",
        "192.168.100.200 on 21/08/2569 11:12 or 2026/08/21 11:12",
        "Signature does not match the canonical string.",
        {"code": "signature_invalid", "amount": 12345678900, "created_at": 1755749553000},
    ],
)
def test_ids_times_and_amounts_stay_readable(value):
    assert redact(value) == value


@given(json_values)
def test_any_value_comes_out_storable(value):
    text = json.dumps(redact(value), ensure_ascii=False, allow_nan=False)
    assert b"\\u0000" not in text.replace("\\\\", "").encode()


@given(
    st.lists(
        st.sampled_from(['"', "\\", ": ", "=", " ", "-", "qr_payload", "account_no", "123456", QR]),
        max_size=12,
    )
)
def test_redacting_again_reveals_nothing(parts):
    once = redact_text("".join(parts))
    assert "SOMCHAI" not in once
    assert sum(map(str.isdigit, redact_text(once))) <= sum(map(str.isdigit, once))


def test_nesting_past_the_limit_is_dropped_and_not_followed():
    value = "bottom"
    for _ in range(MAX_DEPTH + 5):
        value = [value]
    assert "bottom" not in json.dumps(redact(value))


def leaks(text):
    return "Zq" in text or "4821" in text


@pytest.mark.parametrize("page", SECRETS)
def test_a_merchants_own_secrets_go(page):
    assert [name for name, spell in SPELLINGS.items() if leaks(redact_text(spell(page)))] == []


@pytest.mark.parametrize("page", DIAGNOSES)
def test_a_diagnosis_stays_readable(page):
    spelt = [spell(page) for spell in SPELLINGS.values()]
    assert [redact_text(text) for text in spelt] == spelt


# A secret that is known only by what follows it, or by its length, can't be known once cut.
@pytest.mark.parametrize(
    "page", [page for page in SECRETS if not re.search(r"DSN=h|@tcp|p@Zq|expected|\]\nMII", page)]
)
def test_a_page_that_is_cut_off_keeps_only_a_stub_of_its_secret(page):
    for spell in SPELLINGS.values():
        text = spell(page)
        cuts = (redact_text(text[:length]) for length in range(text.find("Zq"), len(text)))
        assert [cut for cut in cuts if re.search(r"Zq\w{6}", cut)] == []


# How each style writes a pair, and what it puts between two.
STYLES = {
    "JSON": ('"{}":"{}"', ","),
    "spaced JSON": ('"{}" : "{}"', ", "),
    "PHP": ("'{}' => '{}'", ", "),
    "print_r": ("[{}] => {}", " "),
    "Python": ("'{}': '{}'", ", "),
    "arguments": ("{}='{}'", ", "),
    "query": ("{}={}", "&"),
    "headers": ("{}: {}", "\r\n"),
    "headers on one line": ("{}: {}", " "),
}


@pytest.mark.parametrize("style", STYLES)
def test_no_order_of_pairs_lets_a_secret_through(style):
    pair, between = STYLES[style]
    names = ["password", "secret", "qr_payload", "api_key", "access_token", "pin", "signature"]
    harmless = ["invalid_signature", "password", "bad_token", "no secret", "wrong_pin", "auth"]
    chance = random.Random(2)
    for _ in range(60):
        pairs = [(name, chance.choice(["Zq81hd72", "Zq7_token"])) for name in names]
        pairs += [(name, chance.choice(harmless)) for name in ["error", "grant_type", "why"] * 2]
        page = between.join(pair.format(*each) for each in chance.sample(pairs, 6))
        for spell in SPELLINGS.values():
            once = redact_text(spell(page))
            assert not leaks(once), page
            assert redact_text(once) == once


@pytest.mark.parametrize(
    ("stored", "raw"),
    [
        ('{"error":"bad_pin","[redacted]":"Zq1"}', '{"error":"bad_pin","secret":"Zq1"}'),
        ('{"error":"bad_pin","[redacted]":"Nok"}', '{"error":"bad_pin","user":"Nok"}'),
        ("DB_PASS = [redacted] || 'Zq1' at 3", "DB_PASS = env.DB_PASS || 'Zq1' at 3"),
        ("pin: [redacted]\n  Zq1", "pin: |\n  Zq1"),
        ("load secret: [redacted]", "load secret: open /run/hook: permission denied"),
        ('{"token":"[redacted]"}', '{"token":"expired"}'),
        ("size of ••••••3648 bytes", "size of 2147483648 bytes"),
    ],
)
def test_what_an_earlier_rule_stored_is_still_of_the_same_record(stored, raw):
    for text in (stored, redact_text(stored)):
        assert Original({"excerpt": raw}).was_stored_as({"excerpt": text})
        assert not Original({"excerpt": f"paid {raw}"}).was_stored_as({"excerpt": text})


def test_what_surrounds_a_secret_is_kept():
    page = "SQLSTATE[HY000] mysql://shop:Zq1@db/shop DB_PASS=Zq2 refused. Bad token: Zq81hd expired"
    assert redact_text(page) == re.sub(r"Zq\w+", "[redacted]", page)


def test_redacting_twice_is_the_same_as_once():
    chance = random.Random(1)
    for _ in range(1000):
        page = chance.choice([" ", "\n", ", "]).join(chance.sample(SECRETS + DIAGNOSES, 3))
        text = chance.choice(list(SPELLINGS.values()))(page)
        once = redact_text(text[: chance.randint(10, 2 * len(text))])
        assert redact_text(once) == once


@pytest.mark.parametrize(
    ("text", "is_readable"),
    [
        ("timestamp 1755749553", True),
        ("account 1755749553", False),
        ("1755749553", False),
        ("for that account the time was 1755749553", True),
        ("this time the payee was 1755749553", False),
        ("timestamp 4055749553", False),
        ("timeout paying 1755749553", False),
        ("timestamp 175-5-74955-3", False),
    ],
)
def test_ten_digits_are_a_time_only_if_they_could_be_and_the_nearest_word_says_so(
    text, is_readable
):
    assert (redact_text(text) == text) is is_readable


def test_a_records_keys_say_what_its_values_are():
    readable = {
        "created": 1755749553,
        "headers": {"PG-Timestamp": "1755749553", "Idempotency-Key": "aB3dE5fG7hI9jK1lM2nO"},
        "order_id": "202608210001234",
        "setting_key": "webhook_url",
        "bypass": "yes",
    }
    assert redact(readable) == readable
    secret = {"pin": 4821, "signing_key": "Zq", "DB_PASS": "Zq", "mailgun_key": "Zq3ax6xn2p9jd6f4s"}
    assert redact(secret) == dict.fromkeys(secret, "[redacted]")
    assert redact({"to": 1755749553}) == {"to": "••••••9553"}


@pytest.mark.parametrize(
    "text", ["1755749553", "whsec_1", "pin:1234", "app_key=7", "a:b@c/d", "123.456.7890"]
)
def test_an_id_that_was_usable_still_is(text):
    assert is_usable_id(text)
