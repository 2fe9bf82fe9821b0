import gc
import os
import signal
from contextlib import ExitStack

import pytest
import stamina
import time_machine
from django.conf import settings as django_settings
from django.db.backends.base.operations import BaseDatabaseOperations
from django.template.backends.jinja2 import Template
from django.test.signals import template_rendered
from django.utils import translation
from hypothesis import settings as hypothesis_settings

from auditlog.trail import triggers
from tests.support import programs
from tests.support.sandbox import Sandbox
from tests.support.world import START, World

pytest_plugins = ["tests.support.alerts"]

hypothesis_settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
hypothesis_settings.load_profile("seeded")

# A job that a script starts in the background ignores Ctrl-C, and so would all that we start.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail a test that would be skipped")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"db", "transactional_db"} & set(item.fixturenames):
            item.add_marker("database")


def pytest_collection_finish():
    """What is loaded by now lives to the end, so the collector need not keep looking at it."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome = "failed"
    return report


@pytest.fixture(scope="session")
def django_db_modify_db_settings():
    """With TEST_DATABASE=postgres, each test process has a server of its own."""
    with ExitStack() as servers:
        if os.environ.get("TEST_DATABASE") == "postgres":
            django_settings.DATABASES["default"]["PORT"] = servers.enter_context(
                programs.postgres()
            )
        yield


@pytest.fixture(scope="session", autouse=True)
def flush_the_trail_too():
    """The trail refuses to be emptied. Django's flush puts its triggers back afterwards."""
    execute = BaseDatabaseOperations.execute_sql_flush

    def flush(operations, statements):
        triggers.remove(operations.connection)
        for path in django_settings.AUDIT_CHECKPOINT_DIR.iterdir():
            path.unlink()
        execute(operations, statements)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(BaseDatabaseOperations, "execute_sql_flush", flush)
        yield


@pytest.fixture(scope="session", autouse=True)
def keep_template_contexts():
    """Gives the test client's responses a `context`, as Django does only for its own templates."""
    render = Template.render

    def render_and_signal(template, context=None, request=None):
        if request is not None:  # a page, and not one of its widgets
            template_rendered.send(template, template=template, context=context or {})
        return render(template, context, request)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Template, "render", render_and_signal)
        yield


@pytest.fixture(scope="session")
def running_sandbox(tmp_path_factory):
    with Sandbox.start(tmp_path_factory.mktemp("sandbox")) as sandbox:
        yield sandbox


@pytest.fixture
def sandbox(running_sandbox):
    running_sandbox.reset(START)
    return running_sandbox


@pytest.fixture
def world(sandbox, settings, transactional_db):
    """The clock stands still until the test moves it. The mirror is connected."""
    settings.GATEWAY_URL = sandbox.url
    settings.OIDC_ISSUER = sandbox.issuer
    settings.OIDC_CLIENT_ID = settings.OIDC_RP_CLIENT_ID = sandbox.client_id
    settings.OIDC_CLIENT_SECRET = sandbox.client_secret
    with (
        time_machine.travel(START, tick=False) as clock,
        stamina.set_testing(True, attempts=100, cap=True),  # the same tries, with no waits
        translation.override("en"),
    ):
        world = World(sandbox, clock)
        world.connect_mirror()
        yield world
