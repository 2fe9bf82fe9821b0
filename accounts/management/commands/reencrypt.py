from typing import Any

from django.core.management import BaseCommand, CommandError

from accounts import credentials


class Command(BaseCommand):
    help = "Encrypt every stored token with the first of TOKEN_KEYS, so that the others can go."

    def handle(self, **options: Any) -> None:
        done, unreadable = credentials.reencrypt()
        self.stdout.write(f"Credentials now under the first key: {done}.")
        if unreadable:
            raise CommandError(
                f"Credentials that no key in TOKEN_KEYS opens, left as they were: {unreadable}. "
                "Put the old key back after the new one, or have their owners sign in again."
            )
