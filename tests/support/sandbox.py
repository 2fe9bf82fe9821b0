"""A handle on the sandbox: one method for each verb of its control API."""

import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import datetime, timedelta
from json import dumps
from pathlib import Path
from typing import Any, Self

import httpx

ENDPOINT = "whep_A"
ROOT = Path(__file__).parents[2]

Record = dict[str, Any]
Mode = str | int


class SandboxError(Exception):
    pass


class Sandbox:
    def __init__(self, url: str) -> None:
        self.url = url.rstrip("/")
        self._http = httpx.Client(base_url=self.url, timeout=120, trust_env=False)
        info = self.info()
        self.issuer: str = info["issuer"]
        self.client_id: str = info["client_id"]
        self.client_secret: str = info["client_secret"]

    @classmethod
    @contextmanager
    def start(
        cls, data_dir: Path | str, *, demo: bool = False, real_time: bool = False
    ) -> Iterator[Self]:
        command = [sys.executable, "-m", "sandbox", "--port", "0", "--exit-with-parent"]
        command += ["--data-dir", str(Path(data_dir).resolve()), *(["--demo"] if demo else [])]
        command += ["--real-time"] if real_time else []
        pipe = subprocess.PIPE
        with subprocess.Popen(command, cwd=ROOT, stdin=pipe, stdout=pipe, text=True) as process:
            assert process.stdout
            ready = process.stdout.readline()
            if not ready:
                raise SandboxError("The sandbox did not start.")
            with closing(cls(ready.split()[-1])) as sandbox:
                yield sandbox

    def close(self) -> None:
        self._http.close()

    def info(self) -> Record:
        return self._call("info")

    def reset(
        self,
        now: datetime,
        endpoints: Iterable[str] = (ENDPOINT,),
        seed: int = 0,
        wire: bool = False,
    ) -> None:
        self._call("reset", now=now, endpoints=list(endpoints), seed=seed, wire=wire)

    def now(self) -> datetime:
        return datetime.fromisoformat(self._call("now"))

    def advance(self, delta: timedelta | float) -> datetime:
        return datetime.fromisoformat(self._call("advance", delta=delta))

    def traffic(self, per_minute: float, types: dict[str, float] | None = None) -> None:
        self._call("traffic", per_minute=per_minute, types=types)

    def emit(
        self,
        count: int = 1,
        type: str = "deposit.settled",  # noqa: A002
        poison: Mode | None = None,
    ) -> list[str]:
        return self._call("emit", count=count, type=type, poison=poison)

    def handler(
        self,
        endpoint: str = ENDPOINT,
        mode: Mode = "ok",
        failure_rate: float = 1.0,
        body: str | None = None,
    ) -> None:
        self._call("handler", endpoint=endpoint, mode=mode, failure_rate=failure_rate, body=body)

    def poison(self, event_id: str, mode: Mode | None = 500) -> None:
        self._call("poison", event_id=event_id, mode=mode)

    def dedupe(self, endpoint: str = ENDPOINT, on: bool = True) -> None:
        self._call("dedupe", endpoint=endpoint, on=on)

    def disable(self, endpoint: str = ENDPOINT) -> None:
        self._call("disable", endpoint=endpoint)

    def enable(self, endpoint: str = ENDPOINT, resend_failed: bool = False) -> None:
        self._call("enable", endpoint=endpoint, resend_failed=resend_failed)

    def endpoint(self, endpoint: str = ENDPOINT) -> Record:
        state = self._call("endpoint", endpoint=endpoint)
        return _with_times(state, "disabled_at", "last_success_at")

    def deliveries(self, endpoint: str = ENDPOINT) -> list[Any]:
        return self._call("deliveries", endpoint=endpoint)

    def actions(self) -> list[Any]:
        return self._call("actions")

    def requests(self) -> list[Any]:
        return self._call("requests")

    def events(self) -> list[Record]:
        return self._call("events")

    def emails(self) -> list[Record]:
        return [_with_times(email, "at") for email in self._call("emails")]

    def ledger(self, endpoint: str = ENDPOINT) -> Record:
        return self._call("ledger", endpoint=endpoint)

    def inbox_csv(self, endpoint: str = ENDPOINT) -> str:
        return self._call("inbox_csv", endpoint=endpoint)

    def webhooks(self) -> list[Record]:
        return self._call("webhooks")

    def commands(self) -> list[Record]:
        return [_with_times(command, "at") for command in self._call("commands")]

    def calls(self, clear: bool = False, last: int = 0) -> list[Record]:
        return [_with_times(call, "at") for call in self._call("calls", clear=clear, last=last)]

    def load(
        self,
        endpoint: str = ENDPOINT,
        count: int = 0,
        days: float = 30,
        pending: int = 0,
        pending_days: float = 4,
    ) -> None:
        waiting = {"pending": pending, "pending_days": pending_days}
        self._call("load", endpoint=endpoint, count=count, days=days, **waiting)

    def load_actions(self, count: int, days: float = 30) -> None:
        self._call("load_actions", count=count, days=days)

    def load_requests(self, count: int, days: float = 30) -> None:
        self._call("load_requests", count=count, days=days)

    def put(self, feed: str, record: Any, publish_at: datetime | None = None) -> None:
        self._call("put", feed=feed, record=record, publish_at=publish_at)

    def remove(self, feed: str, id: str) -> None:  # noqa: A002
        self._call("remove", feed=feed, id=id)

    def restore(self, events: list[Record], deliveries: list[Record]) -> None:
        self._call("restore", events=events, deliveries=deliveries)

    def tokens(self, person: str, step_up: bool = False) -> Record:
        return self._call("tokens", person=person, step_up=step_up)

    def person(self, key: str, **changes: Any) -> None:
        self._call("person", key=key, **changes)

    def revoke(self, person: str) -> None:
        self._call("revoke", person=person)

    def refreshes(self) -> int:
        return self._call("refreshes")

    def behave(self, **switches: Any) -> None:
        self._call("behave", **switches)

    def fault(
        self,
        kind: str,
        path: str = "",
        method: str | None = None,
        skip: int = 0,
        times: int | None = 1,
        **options: Any,
    ) -> None:
        self._call("fault", kind=kind, path=path, method=method, skip=skip, times=times, **options)

    def clear_faults(self) -> None:
        self._call("clear_faults")

    def release_hung(self) -> None:
        self._call("release_hung")

    def _call(self, verb: str, /, **arguments: Any) -> Any:
        # httpx's own encoder refuses the lone surrogates that some records are meant to hold.
        body, headers = dumps(arguments, default=_plain), {"Content-Type": "application/json"}
        response = self._http.post(f"/control/{verb}", content=body, headers=headers)
        if not response.is_success:
            raise SandboxError(f"{verb}: {response.text}")
        return response.json()


def _plain(value: object) -> str | float:
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds()
    raise TypeError(f"{value!r} can't be sent to the sandbox.")


def _with_times(record: Record, *names: str) -> Record:
    return record | {name: datetime.fromisoformat(record[name]) for name in names if record[name]}
