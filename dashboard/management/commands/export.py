import sys
from typing import Any

from django.core.exceptions import ValidationError
from django.core.management import BaseCommand, CommandError, CommandParser

from accounts.models import SYSTEM
from auditlog.trail.standing import Standing
from dashboard.forms.audit import AuditFilter
from dashboard.lists.bundle import export_bundle
from dashboard.lists.exports import FORMATS, export
from dashboard.lists.listings import LISTINGS
from dashboard.sentences import proof
from deliveries.mirror import feeds

OPTIONS = {"q": "--text", "after_entry": "--after"}


class Command(BaseCommand):
    help = "Write a list to standard output, with the filters of its page."

    def add_arguments(self, parser: CommandParser) -> None:
        lists = parser.add_subparsers(dest="name", required=True)
        for name, listing in LISTINGS.items():
            options = lists.add_parser(name)
            formats = [*FORMATS, "bundle"] if listing.is_trail else list(FORMATS)
            options.add_argument("--format", choices=formats, default="csv")
            for field_name, field in listing.form.base_fields.items():
                options.add_argument(_option(field_name), dest=field_name, help=str(field.label))

    def handle(self, *, name: str, **options: Any) -> None:
        form_class = LISTINGS[name].form
        form = form_class({field: options[field] for field in form_class.base_fields})
        if not form.is_valid():
            raise CommandError(
                "\n".join(f"{_option(field)}: {errors[0]}" for field, errors in form.errors.items())
            )
        if isinstance(form, AuditFilter) and options["format"] == "bundle":
            _write_bundle(form)
        else:
            for chunk in export(SYSTEM, name, form, options["format"]):
                self.stdout.write(chunk, ending="")
        if LISTINGS[name].is_trail:
            standing = Standing.current()
            if standing.report and standing.has_failed:
                finding = proof.findings(standing.report)[0]
                self.stderr.write(f"The trail has failed its check. {finding}")
        prefix = "deliveries" if name == "needs-action" else name
        if any(feed.key.startswith(prefix) and not feed.complete_since for feed in feeds.states()):
            self.stderr.write(
                "The mirror is incomplete, so rows may be missing. Run `waybill sync`."
            )


def _write_bundle(form: AuditFilter) -> None:
    if sys.stdout.isatty():
        raise CommandError("A bundle is a ZIP file. Send it to one: `> evidence.zip`.")
    try:
        sys.stdout.buffer.writelines(export_bundle(SYSTEM, form))
    except ValidationError as error:
        raise CommandError(" ".join(error.messages)) from None


def _option(field: str) -> str:
    return OPTIONS.get(field, f"--{field.replace('_', '-')}")
