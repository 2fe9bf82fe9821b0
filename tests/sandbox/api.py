"""The gateway's API as one operator sees it, with none of Waybill's own client."""

from datetime import UTC, datetime, timedelta
from typing import Any
from uuid import uuid4

import httpx

from tests.support.sandbox import Record, Sandbox

START = datetime(2026, 8, 21, 4, tzinfo=UTC)
MILLISECOND = timedelta(milliseconds=1)
SECOND = timedelta(seconds=1)
MINUTE = timedelta(minutes=1)
HOUR = timedelta(hours=1)
DAY = timedelta(days=1)

DELIVERIES = "/v1/bo/webhooks/whep_A/deliveries"
REPLAY = "/v1/bo/webhooks/whep_A/replay"
ACTIONS = "/v1/bo/reports/action-logs"
REQUESTS = "/v1/bo/logs"


class Api:
    def __init__(self, sandbox: Sandbox, http: httpx.Client) -> None:
        self.sandbox, self.http = sandbox, http
        self._signed_in_at: datetime | None = None

    @property
    def token(self) -> str:
        """Support's step-up token, also used as the bearer token. Renewed when the clock moves."""
        if self._signed_in_at != (now := self.sandbox.now()):
            self._token = self.sandbox.tokens("support", step_up=True)["access_token"]
            self._signed_in_at = now
        return self._token

    def get(self, path: str = DELIVERIES, *, bearer: str = "", **query: Any) -> httpx.Response:
        headers = {"Authorization": f"Bearer {bearer or self.token}"}
        return self.http.get(path, params=query, headers=headers)

    def walk(self, path: str = DELIVERIES, **query: Any) -> list[Any]:
        page = self.get(path, **query).json()
        rows = page["data"]
        while page["has_more"]:
            page = self.get(path, **query, cursor=page["next_cursor"]).json()
            rows += page["data"]
        return rows

    def post(
        self, path: str, body: Any = None, *, key: str | None = None, step_up: str | None = None
    ) -> httpx.Response:
        token = self.token
        headers = {
            "Authorization": f"Bearer {token}",
            "X-PG-Step-Up-Token": token if step_up is None else step_up,
            "Idempotency-Key": str(uuid4()) if key is None else key,
        }
        return self.http.post(path, json=body, headers=headers)

    def resend(self, delivery: Record, **options: Any) -> httpx.Response:
        return self.post(f"{DELIVERIES}/{delivery['id']}/resend", **options)

    def replay(
        self,
        after: datetime = START - MINUTE,
        before: datetime = START + 40 * DAY,
        *,
        key: str | None = None,
        **filters: Any,
    ) -> httpx.Response:
        window = {"created_after": after.isoformat(), "created_before": before.isoformat()}
        return self.post(REPLAY, window | filters, key=key)

    def replayed(self, *window: datetime, **filters: Any) -> list[str]:
        """The ids of the events that a replay takes."""
        assert self.replay(*window, **filters).status_code == 202
        return self.sandbox.commands()[-1]["events"]


def control(http: httpx.Client, verb: str, **arguments: Any) -> None:
    http.post(f"/control/{verb}", json=arguments).raise_for_status()


def refusal(response: httpx.Response) -> tuple[int, str]:
    return response.status_code, response.json()["error"]["code"]


def column(rows: list[Record], name: str) -> list[Any]:
    return [row[name] for row in rows]


def at(row: Record, name: str = "created_at") -> datetime:
    return datetime.fromisoformat(row[name])
