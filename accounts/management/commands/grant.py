from typing import Any

from django.conf import settings
from django.core.exceptions import PermissionDenied
from django.core.management import BaseCommand, CommandError, CommandParser

from accounts import people
from accounts.models import SYSTEM, Person
from accounts.roles import Role


class Command(BaseCommand):
    help = "Give a role to someone who has signed in once."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("person", help="their subject, or their email if no one else has it")
        parser.add_argument("role", type=str.lower, choices=Role.values)

    def handle(self, *, person: str, role: str, **options: Any) -> None:
        found = self.find(person.strip())
        try:
            people.grant(SYSTEM, found, role)
        except PermissionDenied as error:
            raise CommandError(error) from None
        self.stdout.write(f"{found} now has: {', '.join(found.roles)}")

    def find(self, text: str) -> Person:
        known = Person.objects.all()
        if settings.OIDC_ISSUER:
            known = known.filter(issuer=settings.OIDC_ISSUER)
        matches = list(known.filter(subject=text) or known.filter(email__iexact=text))
        if not matches:
            raise CommandError(f"No one has signed in as {text}. Ask them to sign in once first.")
        if len(matches) > 1:
            subjects = ", ".join(f"{match.subject} ({match})" for match in matches)
            raise CommandError(f"Several people have that email. Give a subject: {subjects}")
        return matches[0]
