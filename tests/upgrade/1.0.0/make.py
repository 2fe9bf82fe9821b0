"""Has Waybill 1.0.0 fill a database with every kind of row, and saves it beside this file.

It runs on the code of that release, once for each database:

    git worktree add ../waybill-1.0.0 563ac69 && cd ../waybill-1.0.0 && make .venv/dev.installed
    cp ../waybill/tests/upgrade/1.0.0/make.py tests/
    export SAVE_TO=../waybill/tests/upgrade/1.0.0
    .venv/bin/pytest tests/make.py && TEST_DATABASE=postgres .venv/bin/pytest tests/make.py
"""

import io
import json
import os
import subprocess
import tarfile
import uuid
from pathlib import Path

from auditlog.signing import PublicKeys
from django.apps import apps
from django.db import connection, transaction
from django.utils import timezone

from accounts import people
from accounts.models import SYSTEM
from auditlog import checkpoints, scrubbing
from auditlog.models import Entry
from dashboard import tasks
from deliveries import commands, dispatch, events, incidents
from deliveries.models import Command, Delivery, Endpoint, HandledMark, Incident, Replay
from deliveries.replays import approval, duplicate_test, plans
from tests.support import programs, records, recovery
from tests.support.world import DAY, HOUR, MINUTE, START

ENDPOINTS = {"whep_A": "Wallet", "whep_B": "Orders"}
KEYS = {
    name: f"a-key-for-the-upgrade-test-and-nothing-else-{name}"
    for name in ("SECRET_KEY", "TOKEN_KEYS", "AUDIT_SIGNING_KEY")
}
# 1.0.0 did not know these for secrets, and stored them.
LEAKY_PAGE = "SQLSTATE[HY000] mysql://shop:ZQpassword1@db.internal/shop DB_PASS=ZQpassword2"


def test_make(world, settings, tmp_path):
    settings.GATEWAY_ENDPOINTS = ENDPOINTS
    settings.GATEWAY_READS_PER_SECOND = 10_000
    settings.SECRET_KEY = KEYS["SECRET_KEY"]
    settings.TOKEN_KEYS = [KEYS["TOKEN_KEYS"]]
    settings.AUDIT_SIGNING_KEYS = [KEYS["AUDIT_SIGNING_KEY"]]
    settings.ALERT_URLS = f"json://127.0.0.1:{programs.free_port()}/"  # closed, so alerts queue
    world.sandbox.reset(START, ENDPOINTS)

    lost = fill_the_mirror(world)
    fill_the_trail(world)
    annotate(world, lost, tmp_path)
    end_commands_every_way(world, lost)
    replay = begin_a_replay(world)
    queued = leave_commands_unanswered(world, lost)

    tasks.heartbeat("commands")
    checkpoints.make()
    world.command("verify")
    bundle = b"".join(world.visitor("auditor").get("/audit/bundle.zip").streaming_content)
    rows = {model._meta.label: model.objects.count() for model in apps.get_models()}
    assert [label for label, count in rows.items() if not count] == []
    assert set(Command.objects.values_list("state", flat=True)) == set(Command.State)

    facts = {
        "now": timezone.now().isoformat(),
        "keys": KEYS,
        "endpoints": ENDPOINTS,
        "rows": rows,
        "queued": queued.pk,
        "replay": replay.pk,
        "events": world.sandbox.events(),
        "deliveries": [row for pk in ENDPOINTS for row in world.sandbox.deliveries(pk)],
        "actions": world.sandbox.actions(),
    }
    files = {
        "facts.json": json.dumps(facts, ensure_ascii=False).encode(),
        "database.sql": dump().encode(),
        "bundle.zip": bundle,
        "public-key.pem": PublicKeys.ours().pem.encode(),
    }
    for path in settings.AUDIT_CHECKPOINT_DIR.iterdir():
        files[f"checkpoints/{path.name}"] = path.read_bytes()
    save(files, Path(os.environ["SAVE_TO"]) / f"{connection.vendor}.tar.xz")


def look(world):
    world.connect_mirror()
    world.sync()
    world.work()


def fill_the_mirror(world):
    """Wallet loses 14 events an hour apart. Orders goes down, is disabled and comes back."""
    sandbox, lost = world.sandbox, []
    sandbox.emit(3)
    look(world)
    for _ in range(14):
        world.advance(HOUR)
        lost += sandbox.emit(poison=500)
        world.advance(HOUR)
        sandbox.emit()
    world.advance(103 * HOUR)
    for event_id in lost:
        sandbox.poison(event_id, None)
    sandbox.emit()
    look(world)

    world.advance(HOUR)
    sandbox.handler("whep_B", 502, body=LEAKY_PAGE)
    sandbox.emit(4)
    world.run(4 * MINUTE, every=MINUTE)
    incidents.acknowledge(world.person("support"), Incident.objects.filter(endpoint="whep_B")[0])
    sandbox.disable("whep_B")
    world.advance(HOUR)
    sandbox.emit(2)
    look(world)
    sandbox.handler("whep_B")
    sandbox.enable("whep_B")
    world.advance(HOUR)
    sandbox.emit(type="deposit.reversed")
    look(world)
    sandbox.put("whep_B", records.delivery("unreadable", status="retrying"))
    world.run(MINUTE / 2)
    sandbox.remove("whep_B", "whd_unreadable")
    return lost


def fill_the_trail(world):
    world.sandbox.load_requests(60, days=0.001)
    world.sandbox.put("actions", records.action("scrubbed", note="the door code is ZQdoor42"))
    world.sandbox.put("actions", records.action("leaky", note=LEAKY_PAGE))
    world.sandbox.put("actions", records.action("changed", amount=1))
    look(world)
    world.sandbox.put("actions", records.action("changed", amount=2))
    look(world)
    entry = Entry.objects.get(gateway_id="act_scrubbed")
    scrubbing.scrub(SYSTEM, [entry.pk], "ZQdoor42", reason="A door code")
    admin, newcomer = world.person("admin"), world.person("newcomer")
    people.set_active(admin, newcomer, is_active=False)


def annotate(world, lost, folder):
    support = world.person("support")
    events.add_note(support, lost[0], "ลูกค้าโทรมาถาม. Ticket ZD-2027010400123, DB_PASS=typed")
    events.mark_handled(support, "whep_A", lost[0], "Credited from the statement")
    events.attest_in_inbox(support, HandledMark.objects.get())
    events.mark_handled(support, "whep_B", lost[1], "Credited by the night shift")
    # 1.0.0 kept a long reference masked.
    inbox = world.sandbox.inbox_csv().replace("ORD-", "ORD-20260821-000123-", 1)
    (folder / "inbox.csv").write_text(inbox)
    world.command("reconcile", str(folder / "inbox.csv"), "--endpoint", "whep_A")


def resend(world, event_id, by="support"):
    row = Delivery.objects.get(event_id=event_id, endpoint="whep_A", resend=False)
    return world.resend(world.stepped_up(by), row, ticket="T-1")[0]


def end_commands_every_way(world, lost):
    """Accepted, refused, withdrawn, expired and unknown, and a duplicate test that failed."""
    sandbox = world.sandbox
    dispatch.send(resend(world, lost[2]).pk)
    sandbox.fault("status", "/resend", status=422)
    dispatch.send(resend(world, lost[3]).pk)
    withdrawn = resend(world, lost[4])
    commands.withdraw(withdrawn.actor, withdrawn)
    sandbox.fault("drop", "/resend")
    dispatch.send(resend(world, lost[6]).pk)
    resend(world, lost[5])
    world.advance(6 * DAY + HOUR)
    sandbox.emit()
    look(world)

    support, orders = world.stepped_up("support"), Endpoint.objects.get(pk="whep_B")
    offered = duplicate_test.candidates(orders, timezone.now())[0]
    test = duplicate_test.start(support, orders, offered.event_id, submission=uuid.uuid4())
    world.run(MINUTE)
    duplicate_test.attest(support, test, balance_moved=True)


def begin_a_replay(world):
    """Of the last three losses, with one slice done and the next on its way."""
    recovery.pass_the_duplicate_test(world)
    approval.reject(world.person("lead"), recovery.ask(world), reason="Too wide")
    windows = plans.for_recovery(world.endpoint, timezone.now()).windows[-3:]
    replay = recovery.ask(world, plans.for_windows(world.endpoint, windows, [], timezone.now()))
    recovery.approve(world.stepped_up("lead"), replay)
    world.run(4 * MINUTE, until=replay.slices.filter(state="done").exists)
    world.advance(MINUTE / 6)  # the gateway releases the second, unseen by the mirror
    assert recovery.state_of(replay) == Replay.State.RUNNING
    assert list(replay.slices.values_list("state", flat=True)) == ["done", "sent", "waiting"]
    return replay


def leave_commands_unanswered(world, lost):
    """One is parked, one was being sent when its worker died, and the last is queued."""
    parked = resend(world, lost[7], by="lead2")
    world.sandbox.fault("status", "/resend", status=403)
    dispatch.send(parked.pk)
    with transaction.atomic():
        dispatch._claim(resend(world, lost[8]).pk)
    return resend(world, lost[9])


def dump():
    if connection.vendor == "sqlite":
        return "\n".join(connection.connection.iterdump())
    database = connection.settings_dict
    command = [programs.postgres_program("pg_dump"), "--inserts", "--no-owner", "-Upostgres"]
    command += ["-h127.0.0.1", f"-p{database['PORT']}", database["NAME"]]
    lines = subprocess.check_output(command, text=True).splitlines()
    return "\n".join(line for line in lines if not line.startswith("\\"))  # those are for psql


def save(files, path):
    with tarfile.open(path, "w:xz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
