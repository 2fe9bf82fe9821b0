"""Reads the first pages of each feed for the checks. Nothing is mirrored."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property
from typing import Any

from django.conf import settings
from django.utils import timezone

from accounts import credentials
from dashboard.doctor import mapping
from deliveries.mirror.store import DeliveryMirror
from gateway.client import Client, Page
from gateway.errors import Failure, GatewayError, NotSentError, RefusedError
from gateway.feeds.mirror import Mirror
from gateway.schemas import ENVELOPE_FIELDS, UnreadableError, canonical, dig, read_log_record
from gateway.transport import Reply

MAX_PAGES = 3
BAD_PARAMETER_STATUSES = (400, 404, 410, 422)


class Reader(Client):
    """A client that keeps its last reply, even a reply that is not a valid page."""

    reply: Reply | None = None
    skew: timedelta | None = None  # how far the gateway's clock is ahead of ours

    def _request(self, method: str, path: str, **parts: Any) -> Reply:
        self.reply = None
        self.reply = reply = super()._request(method, path, **parts)
        if reply.sent_at and timezone.is_aware(reply.sent_at):
            self.skew = reply.sent_at - timezone.now()
        return reply


def current_token(refused: str | None) -> str:
    """Returns a token without renewing it, since renewing takes a POST."""
    if token := settings.BO_OIDC_ACCESS_TOKEN or _mirror_token():
        return token
    raise NotSentError(Failure(code="no_token", message="The mirror's token has run out."))


def has_token(*, has_database: bool) -> bool:
    return bool(settings.BO_OIDC_ACCESS_TOKEN or (has_database and _mirror_token()))


def _mirror_token() -> str:
    unexpired = credentials.of_mirror().filter(lapsed_at=None, expires_at__gt=timezone.now())
    return unexpired.values_list("access_token", flat=True).first() or ""


@dataclass
class Sample:
    mirror: Mirror[Any]
    reader: Reader
    paths: dict[str, str]  # the mirror's field paths, corrected from the gateway's replies
    pages: list[Page] = field(default_factory=list)
    failure: Failure | None = None
    envelope: mapping.Survey | None = None
    fields: mapping.Survey | None = None

    @property
    def is_log(self) -> bool:
        return not isinstance(self.mirror, DeliveryMirror)

    @property
    def records(self) -> list[Any]:
        """The records of all pages, without the repeats that a broken cursor causes."""
        every = (record for page in self.pages for record in page.records)
        return list({canonical(record): record for record in every}.values())

    @cached_property
    def rows(self) -> list[Any]:
        return self.readable(self.records)

    @property
    def problems(self) -> list[str]:
        """The reason why each unreadable record can't be read."""
        results = map(self._read, self.records)
        return [str(result) for result in results if isinstance(result, UnreadableError)]

    def page(self, cursor: str | None = None, /, **params: Any) -> Page:
        return self.reader.page(self.mirror.path, cursor, envelope=self.paths, params=params)

    def page_unless_refused(self, name: str, value: str | None) -> Page | None:
        try:
            return self.page(**{name: value})
        except RefusedError as error:
            if error.status not in BAD_PARAMETER_STATUSES:
                raise
            return None

    def readable(self, records: list[Any]) -> list[Any]:
        read = map(self._read, records)
        return self.mirror.each_once(row for row in read if not isinstance(row, UnreadableError))

    def ids(self, page: Page) -> list[str]:
        return [canonical(dig(each, self.paths.get("id", "id")) or each) for each in page.records]

    def _read(self, record: Any) -> Any:
        try:
            return read_log_record(record, self.paths) if self.is_log else self.mirror.read(record)
        except UnreadableError as error:
            return error


def take(mirror: Mirror[Any], reader: Reader) -> Sample:
    sample = Sample(mirror, reader, dict(mirror.fields))
    try:
        sample.pages.append(_first_page(sample))
    except GatewayError as error:
        sample.failure = error.failure
        return sample
    with suppress(GatewayError):  # the cursor check reports these
        while len(sample.pages) < MAX_PAGES and (cursor := sample.pages[-1].next_cursor):
            sample.pages.append(sample.page(cursor))
    if sample.is_log and sample.records:
        sample.fields = mapping.survey(sample.records, _paths_of(sample.paths, envelope=False))
        sample.paths |= sample.fields.moved
    return sample


def _first_page(sample: Sample) -> Page:
    try:
        page = sample.page()
    except GatewayError:
        if not _correct_envelope(sample):
            raise
        return sample.page()
    _correct_envelope(sample)
    return page


def _correct_envelope(sample: Sample) -> bool:
    reply = sample.reader.reply
    if not sample.is_log or reply is None or not isinstance(reply.data, dict):
        return False
    sample.envelope = mapping.survey([reply.data], _paths_of(sample.paths, envelope=True))
    sample.paths |= sample.envelope.moved
    return bool(sample.envelope.moved)


def _paths_of(paths: Mapping[str, str], *, envelope: bool) -> dict[str, str]:
    return {name: path for name, path in paths.items() if (name in ENVELOPE_FIELDS) == envelope}
