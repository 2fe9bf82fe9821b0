"""Secrets planted in every field that the gateway can return are found nowhere afterwards."""

import json
import logging
import re
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
from django.core.management import CommandError
from django.db import connection

from accounts.models import Credential
from auditlog.models import Entry, Request
from config.celery import app
from config.logs import RedactingFormatter
from deliveries.models import Delivery
from tests.gateway.redaction.test_redaction import QR
from tests.support import programs, records
from tests.support.world import ENDPOINT, MINUTE

TRACES = ["SOMCHAI", "0066812345678", "OPAQUEQR", "LIVEKEY", "SIGNED", "987-6-54321", "9876543210"]
PLANTED = [
    QR,
    json.dumps({"body": json.dumps([{"qr_payload": "OPAQUEQR"}])}),
    '{"deposit": {"qr_payload": "OPAQUEQR',
    "sk_live_LIVEKEY",
    "X-PG-Signature: v1,kid=whk_2026a,t=1755749553,s=SIGNED",
    "บัญชี987-6-54321-0ไม่ถูกต้อง",
]
NESTED = {"list": [{"qr_payload": "OPAQUEQR"}], "to": 9876543210, QR: PLANTED}


def plant(sandbox):
    for feed, make in [
        (ENDPOINT, records.delivery),
        ("actions", records.action),
        ("requests", records.request),
    ]:
        for n, secret in enumerate(PLANTED):
            for field in [*make("X"), "extra"]:
                record = make(f"{field}{n}", status="failed") | {field: secret}
                sandbox.put(feed, record)
        sandbox.put(feed, make("nested", details=NESTED, request=NESTED, response=NESTED))
    said = {"code": PLANTED[3], "message": QR, "message_th": PLANTED[5], "request_id": PLANTED[3]}
    return json.dumps({"error": said | {"details": NESTED}})


def stored_bytes():
    if connection.vendor == "sqlite":
        name = Path(connection.settings_dict["NAME"])
        return b"".join(path.read_bytes() for path in name.parent.glob(f"{name.name}*"))
    db = connection.settings_dict
    dump = [programs.postgres_program("pg_dump"), "-h", db["HOST"], "-p", str(db["PORT"])]
    return subprocess.check_output([*dump, "-U", db["USER"], db["NAME"]])


def queued_messages():
    with app.connection_for_read() as broker:
        channel = broker.default_channel
        for queue in ("commands", "mirror", "chores"):
            while message := channel.basic_get(queue, no_ack=True):
                yield f"{message.headers} {message.decode()}"


def submit_as_warned(visitor, url, data):
    """Presses the button again, after being shown what will be hidden."""
    seen = re.search(r'name="redaction_seen" value="(\w+)"', visitor.submit(url, data).text)
    return visitor.submit(url, data | {"redaction_seen": seen[1]})


@pytest.mark.slow
def test_planted_secrets_and_our_own_tokens_are_kept_nowhere(world, caplog):
    caplog.set_level(logging.INFO)
    refusal = plant(world.sandbox)
    world.sandbox.fault("raw", "/logs", body=refusal, status=503, content_type="application/json")
    with suppress(CommandError):
        world.sync()

    lead = world.visitor("lead")
    row = Delivery.objects.get(pk="whd_response_body_excerpt0")
    world.sandbox.fault("raw", "/resend", body=refusal, status=400, content_type="application/json")
    page = submit_as_warned(lead, f"/deliveries/{row.pk}/resend/", {"ticket": PLANTED[3]})
    submit_as_warned(lead, f"/events/{row.event_id}/note/", {"text": "\n".join(PLANTED)})
    submit_as_warned(lead, f"/events/{row.event_id}/handled/", {"endpoint": ENDPOINT, "reason": QR})
    tokens = [
        token
        for each in Credential.objects.all()
        for token in (each.access_token, each.refresh_token, each.id_token)
        if token
    ]
    broker = " ".join(queued_messages())
    assert "send_command" in broker
    lead.submit(f"/marks/{world.endpoint.marks.get().pk}/in-inbox/")
    world.run(MINUTE)

    urls = [page.request["PATH_INFO"], f"/events/{row.event_id}/", "/deliveries/", "/audit/"]
    urls += [f"/requests/{call.pk}/" for call in Request.objects.filter(is_routine=False)[:80:4]]
    urls += [f"/audit/{Entry.objects.get(gateway_id='act_nested').pk}/"]
    places = {
        "database": stored_bytes().decode(errors="replace"),
        "broker": broker,
        "logs": caplog.text,
        "pages": "".join(lead.get(url).content.decode() for url in urls),
        "system": world.visitor("admin").read("/system/"),
        "exports": "".join(
            world.command("export", n) for n in ("deliveries", "actions", "requests")
        ),
    }
    assert "whd_response_body_excerpt0" in places["database"]
    assert "Refused by the gateway" in places["pages"]
    found = [
        (name, trace) for name, text in places.items() for trace in TRACES + tokens if trace in text
    ]
    assert found == []


def test_the_log_formatter_redacts_messages_and_tracebacks():
    error = ValueError(PLANTED[3])
    record = logging.LogRecord("x", 40, "", 0, "got %s", (QR,), (ValueError, error, None))
    line = RedactingFormatter().format(record)
    assert line.count("[redacted]") == 2
    assert not any(trace in line for trace in TRACES)
