"""Reading the first pages of each feed, storing none of it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property
from typing import Any

from django.conf import settings
from django.utils import timezone

from accounts import credentials
from auditlog.receivers import keep_calls
from dashboard.doctor import mapping
from deliveries.mirror.store import DeliveryMirror
from gateway.client import Client, Page, called
from gateway.errors import Failure, GatewayError, NotSentError, RefusedError
from gateway.feeds.mirror import Mirror
from gateway.schemas import ENVELOPE_FIELDS, UnreadableError, canonical, dig, read_log_record
from gateway.transport import Reply

PAGES = 3
BAD_PARAMETER = (400, 404, 410, 422)


class Reader(Client):
    """A client that keeps its last reply, which may be one that is not a page."""

    reply: Reply | None = None
    skew: timedelta | None = None  # how far the gateway's clock is ahead of ours

    def _request(self, method: str, path: str, **parts: Any) -> Reply:
        self.reply = None
        self.reply = reply = super()._request(method, path, **parts)
        if reply.sent_at and timezone.is_aware(reply.sent_at):
            self.skew = reply.sent_at - timezone.now()
        return reply


def token_in_hand(refused: str | None) -> str:
    """Never renewed here, since that would take a POST."""
    if token := settings.BO_OIDC_ACCESS_TOKEN or _mirror_token():
        return token
    raise NotSentError(Failure(code="no_token", message="The mirror's token has run out."))


def has_token(*, has_database: bool) -> bool:
    return bool(settings.BO_OIDC_ACCESS_TOKEN or (has_database and _mirror_token()))


def _mirror_token() -> str:
    in_date = credentials.of_mirror().filter(lapsed_at=None, expires_at__gt=timezone.now())
    return in_date.values_list("access_token", flat=True).first() or ""


@contextmanager
def without_database() -> Iterator[None]:
    """Reads take turns through one table and are noted in another. These do neither."""
    rate, settings.GATEWAY_READS_PER_SECOND = settings.GATEWAY_READS_PER_SECOND, 0
    called.disconnect(keep_calls)
    try:
        yield
    finally:
        called.connect(keep_calls)
        settings.GATEWAY_READS_PER_SECOND = rate


@dataclass
class Sample:
    mirror: Mirror[Any]
    reader: Reader
    paths: dict[str, str]  # the mirror's, with whatever corrections the gateway's replies suggest
    pages: list[Page] = field(default_factory=list)
    failure: Failure | None = None
    envelope: mapping.Survey | None = None
    fields: mapping.Survey | None = None

    @property
    def is_log(self) -> bool:
        return not isinstance(self.mirror, DeliveryMirror)

    @property
    def records(self) -> list[Any]:
        """Each once, though a cursor that does not work repeats them."""
        every = (record for page in self.pages for record in page.records)
        return list({canonical(record): record for record in every}.values())

    @cached_property
    def rows(self) -> list[Any]:
        return self.readable(self.records)

    @property
    def problems(self) -> list[str]:
        """Why each unreadable record is so."""
        results = map(self._read, self.records)
        return [str(result) for result in results if isinstance(result, UnreadableError)]

    def page(self, cursor: str | None = None, /, **params: Any) -> Page:
        return self.reader.page(self.mirror.path, cursor, envelope=self.paths, params=params)

    def page_unless_refused(self, name: str, value: str | None) -> Page | None:
        try:
            return self.page(**{name: value})
        except RefusedError as error:
            if error.status not in BAD_PARAMETER:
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
    with suppress(GatewayError):  # what goes wrong with a cursor is for that check to say
        while len(sample.pages) < PAGES and (cursor := sample.pages[-1].next_cursor):
            sample.pages.append(sample.page(cursor))
    if sample.is_log and sample.records:
        sample.fields = mapping.survey(sample.records, _part(sample.paths, envelope=False))
        sample.paths |= sample.fields.moved
    return sample


def _first_page(sample: Sample) -> Page:
    try:
        page = sample.page()
    except GatewayError:
        if not _mend_envelope(sample):
            raise
        return sample.page()
    _mend_envelope(sample)
    return page


def _mend_envelope(sample: Sample) -> bool:
    reply = sample.reader.reply
    if not sample.is_log or reply is None or not isinstance(reply.data, dict):
        return False
    sample.envelope = mapping.survey([reply.data], _part(sample.paths, envelope=True))
    sample.paths |= sample.envelope.moved
    return bool(sample.envelope.moved)


def _part(paths: Mapping[str, str], *, envelope: bool) -> dict[str, str]:
    return {name: path for name, path in paths.items() if (name in ENVELOPE_FIELDS) == envelope}
