import getpass
import sys
from typing import Any

from django.core.exceptions import ValidationError
from django.core.management import BaseCommand, CommandError, CommandParser

from accounts.models import SYSTEM
from auditlog.trail import scrubbing

MAX_SECRET_LENGTH = 10_000
MAX_ENTRIES_LISTED = 50


class Command(BaseCommand):
    help = (
        "Remove a secret that redaction missed from the bodies of audit entries. "
        "The secret is read from standard input, to keep it out of the shell's history."
    )

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("entries", nargs="+", type=int, metavar="ENTRY")
        parser.add_argument("--reason", required=True, help="kept in the trail")

    def handle(self, *, entries: list[int], reason: str, **options: Any) -> None:
        secret = _read_secret()
        try:
            scrubbing.scrub(SYSTEM, entries, secret, reason=reason)
        except ValidationError as error:
            raise CommandError(" ".join(error.messages)) from None
        self.stdout.write(f"Removed from the body of: {_listed(entries)}.")
        holding = (
            scrubbing.entries_containing(secret).order_by("number").values_list("number", flat=True)
        )
        if others := list(holding[:MAX_ENTRIES_LISTED]):
            raise CommandError(
                f"The text is still in: {_listed(others)}. Only an entry's body can be scrubbed."
            )


def _read_secret() -> str:
    try:
        if sys.stdin.isatty():
            return getpass.getpass("The text to remove: ")
        secret = sys.stdin.read(MAX_SECRET_LENGTH + 1).strip("\r\n")
        secret.encode()  # raises if the input was not UTF-8
    except (UnicodeError, EOFError):
        raise CommandError("Give the secret on standard input, as UTF-8 text.") from None
    if len(secret) > MAX_SECRET_LENGTH or "\x00" in secret:
        raise CommandError(f"The secret must be text of at most {MAX_SECRET_LENGTH:,} characters.")
    return secret


def _listed(numbers: list[int]) -> str:
    return ", ".join(f"entry {number}" for number in numbers)
