"""Waybill as it is deployed, beside a sandbox that keeps real time."""

import json
import secrets
import sys
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime

import httpx

from tests.faults.harness import services
from tests.faults.harness.services import Postgres, Relay, Service, lasting_port
from tests.support.demo import clean_environment
from tests.support.sandbox import ROOT, Sandbox
from tests.support.world import WAYBILL, waybill

CELERY = [sys.executable, "-m", "celery", "--quiet", "-A", "config"]
GUNICORN = [sys.executable, "-m", "gunicorn", "--config", "python:config.gunicorn", "--workers", 1]
# Each queue has two workers, so work passes from a killed one to a living one.
WORKER_QUEUES = ["commands", "mirror,chores", "commands,mirror,chores"]


class Installation:
    def __init__(self, stack, folder, endpoints, seed, settings):
        self.stack, self.folder = stack, folder
        self.webs, self.workers, self.services = [], [], []
        self.sandbox = sandbox = stack.enter_context(
            Sandbox.start(folder / "sandbox", real_time=True)
        )
        sandbox.reset(datetime.now(UTC), endpoints, seed)
        self.gateway = stack.enter_context(Relay(httpx.URL(sandbox.url).port))
        self.port = lasting_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.environment = clean_environment(
            folder,
            PYTHONPATH=ROOT,
            BASE_URL=self.url,
            GATEWAY_URL=self.gateway.url,
            GATEWAY_ENDPOINTS=",".join(endpoints),
            OIDC_ISSUER=sandbox.issuer,
            OIDC_CLIENT_ID=sandbox.client_id,
            OIDC_CLIENT_SECRET=sandbox.client_secret,
            OIDC_ROLES_CLAIM="roles",
            LOG_FORMAT="text",
            **settings,
        )

    @classmethod
    @contextmanager
    def prepare(cls, folder, endpoints, seed=0, **settings):
        """Only the sandbox runs, until one of the `start` methods is called."""
        with ExitStack() as stack:
            yield cls(stack, folder, endpoints, seed, settings)

    def start_on_sqlite(self, **options):
        """`waybill serve`."""
        self.webs = [self.run("serve", [*WAYBILL, "serve"], port=self.port, **options)]
        self._wait_for_pages()

    def start_redis(self):
        redis = self.stack.enter_context(services.redis(self.folder))
        self.services.append(redis)
        keys = ["SECRET_KEY", "TOKEN_KEYS", "AUDIT_SIGNING_KEY"]
        self.environment.setdefault("DATABASE_URL", f"sqlite:///{self.folder}/waybill.sqlite3")
        self.environment |= {
            "REDIS_URL": services.redis_url(redis),
            "AUDIT_CHECKPOINT_DIR": str(self.folder / "checkpoints"),
            **{name: secrets.token_urlsafe(48) for name in keys},
        }
        redis.wait_until_ready()
        return redis

    def start_on_postgres(self):
        """Two web processes, three workers and beat."""
        self.redis = self.start_redis()
        self.postgres = self.stack.enter_context(Postgres.start())
        self.environment["DATABASE_URL"] = self.postgres.url
        self.command("migrate")
        self.webs = [self.gunicorn("web1", self.port), self.gunicorn("web2", lasting_port())]
        self.workers = [
            self.run(f"worker{number}", [*CELERY, "worker", "-Q", queues, "--concurrency", 2])
            for number, queues in enumerate(WORKER_QUEUES, start=1)
        ]
        self.beat = self.run("beat", [*CELERY, "beat"])
        self._wait_for_pages()

    def gunicorn(self, name, port, **options):
        return self.run(name, [*GUNICORN, "--bind", f"127.0.0.1:{port}"], port=port, **options)

    def run(self, name, command, **options):
        service = Service(name, command, self.folder, env=self.environment, **options)
        self.services.append(self.stack.enter_context(service))
        return service

    def second_beat(self):
        return Service("beat2", self.beat.command, self.folder, env=self.environment)

    def command(self, *arguments):
        done = waybill(*arguments, env=self.environment, cwd=self.folder)
        assert done.returncode == 0, f"waybill {arguments[0]}: {done.stderr}"
        return done.stdout

    def export(self, name):
        lines = self.command("export", name, "--format", "jsonl").splitlines()
        return list(map(json.loads, lines))

    def logs(self):
        return {path.stem: path.read_text() for path in sorted(self.folder.glob("*.log"))}

    def _wait_for_pages(self):
        for web in self.webs:
            web.wait_until_ready()
            ready = f"http://127.0.0.1:{web.port}/readyz"
            httpx.get(ready, timeout=120, trust_env=False).raise_for_status()
