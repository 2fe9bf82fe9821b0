import json
import logging

import pytest
from django.test import RequestFactory

from config.logs import RedactingFormatter, RedactingJsonFormatter

CALLBACK = "/auth/callback/?code=the-code&state=the-state"


@pytest.fixture
def record():
    error = ValueError('{"qr_payload": "00020101021229370016A0000006770101", "n": "ก"}')
    record = logging.makeLogRecord(
        {"name": "x", "levelname": "ERROR", "msg": "GET %s: account_number=1234567890"}
    )
    record.args, record.exc_info = (CALLBACK,), (ValueError, error, None)
    record.request, record.status_code = RequestFactory().get(CALLBACK), 500
    record.access_token = "the-token"
    return record


@pytest.mark.parametrize("formatter", [RedactingFormatter, RedactingJsonFormatter])
def test_a_line_holds_no_secret_and_no_query_string(record, formatter):
    line = formatter().format(record)
    assert "GET /auth/callback/ account_number=••••••7890" in line
    assert not any(secret in line for secret in ("the-", "000201", "123456"))


@pytest.mark.parametrize("formatter", [RedactingFormatter, RedactingJsonFormatter])
def test_a_line_loses_our_own_passwords_and_keeps_the_diagnosis(formatter):
    said = "No answer from redis://:%s@cache:6379. Invalid token: expired at 1755749553"
    record = logging.makeLogRecord({"msg": said, "args": ("hunter2",)})
    assert said % "[redacted]" in formatter().format(record)


def test_a_json_line_is_whole_and_has_its_traceback(record):
    [line] = RedactingJsonFormatter().format(record).splitlines()
    fields = json.loads(line)
    assert (fields["level"], fields["logger"], fields["status_code"]) == ("ERROR", "x", 500)
    assert fields["exc_info"] == 'ValueError: {"qr_payload": "[redacted]", "n": "ก"}'
    assert "request" not in fields
