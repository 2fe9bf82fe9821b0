"""The commands of docs/operations.md, as written, on an installation that has been in use."""

import json

import pytest
from django.conf import settings
from django.db import connection

from accounts import credentials
from auditlog.trail import checkpoints
from deliveries.events import notes
from tests.production import shell
from tests.support import programs, records
from tests.support.world import environment

pytestmark = pytest.mark.slow

# Read by the restored installation, with its own keys. Nothing here goes through `dumpdata`.
INVENTORY = """
import json
from django.apps import apps
from dashboard.lists.filters import DeliveryFilter
from deliveries.models import Delivery
rows = {
    model._meta.label: sorted(
        json.dumps(row, default=str, sort_keys=True) for row in model.objects.values()
    )
    for model in apps.get_models()
    if model.__name__ not in ("Permission", "ContentType", "Verification")
}
form = DeliveryFilter({"q": "ฐานข้อมูล"})
form.is_valid()
rows["found by text"] = [row.pk for row in form.select(Delivery.objects.all())]
print(json.dumps(rows))
"""
# Fails if a sequence was left behind the rows that were loaded.
WRITE = "waybill grant mali@example.com lead && waybill verify"


def inventory(env, folder):
    done = shell.run('waybill shell -v0 -c "$CODE"', env | {"CODE": INVENTORY}, folder)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.fixture
def live(world, tmp_path):
    """The environment of an installation with a row of most kinds."""
    delivery = world.failed_delivery()
    odd = {
        "response_body_excerpt": "ฐานข้อมูล\r\n\u2028\x1b",
        "created_at": "2026-08-21T02:00:00.123456Z",
    }
    world.sandbox.put("whep_A", records.delivery("odd", **odd))
    world.sandbox.load_actions(5)
    world.sandbox.load_requests(5)
    world.sync("--full")
    world.clock.shift(0.654321)
    support = world.step_up(world.visitor("support").person)
    world.resend(support, delivery)
    notes.add_note(support, delivery.event_id, "Asked by the customer")
    world.work()
    checkpoints.make()
    (tmp_path / "backup").mkdir()
    return shell.activated(
        environment(BACKUP=tmp_path / "backup", AUDIT_CHECKPOINT_DIR=settings.AUDIT_CHECKPOINT_DIR)
    )


def assert_carries_on(live, restored, folder):
    before = inventory(live, folder)
    assert before["found by text"] == ["whd_odd"]
    assert credentials.of_mirror().get().refresh_token in str(before["accounts.Credential"])
    assert inventory(restored, folder) == before
    done = shell.run(WRITE, restored, folder)
    assert (done.returncode, done.stderr) == (0, "")


def test_backup_and_restore(live, tmp_path):
    if connection.vendor == "sqlite":
        programs.find("sqlite3")
        name, home = "SQLite", tmp_path / "home"
        home.mkdir()
        for path in settings.DATA_DIR.iterdir():
            if path.suffix == ".key" or path.name == "checkpoints":
                shell.run(f"cp -R {path} {home}", live, tmp_path)
        (home / "waybill.sqlite3").symlink_to(connection.settings_dict["NAME"])
        live |= {"WAYBILL_DATA_DIR": str(home), "DATABASE_URL": "", "AUDIT_CHECKPOINT_DIR": ""}
        restored = live | {"WAYBILL_DATA_DIR": str(tmp_path / "restored")}
    else:
        name, live = "PostgreSQL", shell.with_postgres_clients(live)
        with connection.cursor() as cursor:
            cursor.execute("CREATE DATABASE from_backup")
        restored = live | {
            "DATABASE_URL": f"{live['DATABASE_URL'].rpartition('/')[0]}/from_backup",
            "AUDIT_CHECKPOINT_DIR": str(tmp_path / "restored"),
        }
    shell.follow_the_docs(f"Back up {name}", live, tmp_path)
    assert "intact" in shell.follow_the_docs(f"Restore {name}", restored, tmp_path)
    assert_carries_on(live, restored, tmp_path)


def test_the_move_to_postgresql_changes_no_row_and_writes_no_token_in_the_clear(live, tmp_path):
    with programs.postgres() as port:
        url = f"postgres://postgres@127.0.0.1:{port}/postgres"
        moving = live | {"POSTGRES_URL": url}
        assert "intact" in shell.follow_the_docs("From SQLite to PostgreSQL", moving, tmp_path)
        assert_carries_on(live, live | {"DATABASE_URL": url}, tmp_path)
    dump = (tmp_path / "backup/waybill.jsonl").read_text()
    assert credentials.of_mirror().get().refresh_token not in dump
