"""Access tokens for the gateway's client: the mirror's, the shell's or a person's."""

from functools import partial

from django.conf import settings
from django.db.models import QuerySet
from django.utils.translation import gettext_noop

from accounts import credentials
from accounts.models import Credential, Person
from accounts.sign_in.provider import GrantRefusedError, SignInError
from gateway.client import TokenSource
from gateway.errors import Failure, NotSentError, describe

NOT_CONNECTED = Failure(
    code="not_connected",
    message=gettext_noop("The mirror is not connected. An admin must connect it."),
)


def mirror_token(refused: str | None) -> str:
    """Returns the mirror's token. `refused` is one that the gateway has just rejected."""
    return _token(credentials.of_mirror(), NOT_CONNECTED, refused)


def shell_token(refused: str | None) -> str:
    return settings.BO_OIDC_ACCESS_TOKEN or mirror_token(refused)


def token_of(person: Person) -> TokenSource:
    ended = Failure(code="signed_out", message=gettext_noop("The sender's sign-in has ended."))
    return partial(_token, credentials.of_person(person), ended)


def _token(holder: QuerySet[Credential], if_ended: Failure, refused: str | None) -> str:
    try:
        return credentials.access_token(holder.all(), refused)
    except GrantRefusedError:
        raise NotSentError(if_ended) from None
    except SignInError as error:
        message = gettext_noop("The token could not be renewed.")
        failure = Failure(code="no_token", message=message, detail=describe(error))
        raise NotSentError(failure, retryable=True) from None
