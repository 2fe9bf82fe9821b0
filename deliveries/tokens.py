"""Token sources for the gateway's client, which knows nothing of people."""

from django.conf import settings
from django.utils.translation import gettext_noop

from accounts import credentials
from accounts.models import Person
from accounts.provider import GrantRefusedError, SignInError
from gateway.client import TokenSource
from gateway.errors import Failure, NotSentError


def mirror_token(refused: str | None) -> str:
    try:
        return credentials.access_token(credentials.of_mirror(), refused)
    except GrantRefusedError:
        message = gettext_noop("The mirror is not connected. An admin must connect it.")
        raise NotSentError(Failure(code="not_connected", message=message)) from None
    except SignInError as error:
        raise _provider_trouble(error) from None


def shell_token(refused: str | None) -> str:
    return settings.BO_OIDC_ACCESS_TOKEN or mirror_token(refused)


def token_of(person: Person) -> TokenSource:
    def source(refused: str | None) -> str:
        try:
            return credentials.access_token(credentials.of_person(person), refused)
        except GrantRefusedError:
            message = gettext_noop("The sender's sign-in has ended.")
            raise NotSentError(Failure(code="signed_out", message=message)) from None
        except SignInError as error:
            raise _provider_trouble(error) from None

    return source


def _provider_trouble(error: SignInError) -> NotSentError:
    message = gettext_noop("The token could not be renewed.")
    return NotSentError(
        Failure(code="no_token", message=message, detail=str(error)), retryable=True
    )
