"""An untouched trail must verify wherever a backup of it is restored."""

import sqlite3
import subprocess
from contextlib import closing

import pytest
from django.core.management import call_command
from django.db import connection

from tests.auditlog.trails import action, write_notes
from tests.support import programs
from tests.support.world import environment, waybill


@pytest.fixture
def history(world):
    world.sandbox.put("actions", action("act_1", created_at="2026-08-21T02:00:00.123456Z"))
    world.sandbox.put("actions", action("act_2", note=" ผิดพลาด\r\n\t'\\ \ud83d", rate=1e-7))
    world.sync("actions")
    world.clock.shift(0.654321)
    write_notes(2)


def assert_intact(url):
    result = waybill("verify", env=environment(DATABASE_URL=url))
    assert (result.returncode, result.stderr) == (0, "")
    assert "intact through entry 5" in result.stdout


def test_the_databases_own_dump_and_restore(history, tmp_path):
    db = connection.settings_dict
    if connection.vendor == "sqlite":
        with closing(sqlite3.connect(tmp_path / "copy")) as copy:
            copy.executescript("\n".join(connection.connection.iterdump()))
        assert_intact(f"sqlite:///{tmp_path / 'copy'}")
        return

    def run(program, *arguments):
        server = ["-h", "127.0.0.1", "-p", str(db["PORT"]), "-U", "postgres"]
        subprocess.run([programs.postgres_program(program), *server, *arguments], check=True)

    run("pg_dump", "-Fc", "-f", tmp_path / "dump", db["NAME"])
    run("createdb", "restored")
    run("pg_restore", "-d", "restored", tmp_path / "dump")
    assert_intact(f"postgres://postgres@127.0.0.1:{db['PORT']}/restored")


@pytest.mark.slow
def test_a_move_to_postgresql_by_dumpdata_and_loaddata(history, tmp_path):
    call_command("dumpdata", "auditlog", output=tmp_path / "dump.json", verbosity=0)
    with programs.postgres() as port:
        url = f"postgres://postgres@127.0.0.1:{port}/postgres"
        for command in (["migrate"], ["loaddata", tmp_path / "dump.json"]):
            assert waybill(*command, env=environment(DATABASE_URL=url)).stderr == ""
        assert_intact(url)
