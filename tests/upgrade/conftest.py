"""An installation as a released Waybill left it, and the gateway as it then stood."""

import json
import sqlite3
import tarfile
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import psycopg
import pytest
from django.contrib.contenttypes.models import ContentType
from django.core.management import call_command
from django.db import connection

from accounts.models import Person

RELEASES = ["1.0.0"]


@dataclass
class Saved:
    folder: Path
    facts: dict


@pytest.fixture(params=RELEASES)
def upgraded(request, world, settings, tmp_path):
    with tarfile.open(Path(__file__).parent / request.param / f"{connection.vendor}.tar.xz") as tar:
        tar.extractall(tmp_path, filter="data")
    facts = json.loads((tmp_path / "facts.json").read_text())
    settings.GATEWAY_ENDPOINTS = facts["endpoints"]
    settings.SECRET_KEY = facts["keys"]["SECRET_KEY"]
    settings.TOKEN_KEYS = [facts["keys"]["TOKEN_KEYS"]]
    settings.AUDIT_SIGNING_KEYS = [facts["keys"]["AUDIT_SIGNING_KEY"]]
    settings.AUDIT_CHECKPOINT_DIR = tmp_path / "checkpoints"

    now = datetime.fromisoformat(facts["now"])
    world.clock.move_to(now)
    world.sandbox.reset(now, facts["endpoints"])
    world.sandbox.restore(facts["events"], facts["deliveries"])
    for record in facts["actions"]:
        world.sandbox.put("actions", record)

    with database_from(tmp_path / "database.sql"):
        call_command("migrate", verbosity=0)
        Person.objects.update(issuer=settings.OIDC_ISSUER)  # the sandbox is on another port
        yield Saved(tmp_path, facts)


@contextmanager
def database_from(dump):
    """Points Django at a new database, beside the one that the other tests use."""
    usual = connection.settings_dict["NAME"]
    if connection.vendor == "sqlite":
        name = str(dump.with_suffix(".sqlite3"))
        with closing(sqlite3.connect(name)) as database:
            database.executescript(dump.read_text())
    else:
        name = "upgraded"
        with connection.cursor() as cursor:
            cursor.execute(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")
            cursor.execute(f"CREATE DATABASE {name}")
        address = f"postgres://postgres@127.0.0.1:{connection.settings_dict['PORT']}/{name}"
        with psycopg.connect(address) as database:
            database.execute(dump.read_text())
    switch_to(name)
    try:
        yield
    finally:
        switch_to(usual)


def switch_to(name):
    connection.close()
    connection.settings_dict["NAME"] = name
    ContentType.objects.clear_cache()
