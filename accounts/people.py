"""People, their roles, signing in and out, and the mirror's grant."""

from collections.abc import Iterable
from datetime import timedelta
from functools import partial

from django.conf import settings
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import Group
from django.core.exceptions import PermissionDenied, ValidationError
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts import credentials
from accounts.models import SYSTEM, Actor, Credential, Person
from accounts.roles import Ability, Role, roles_among
from accounts.sign_in import provider
from accounts.sign_in.provider import (
    Claims,
    GrantRefusedError,
    ProviderUnavailableError,
    SignInError,
    Tokens,
)
from accounts.signals import acted

MAX_ROLES_AGE = timedelta(minutes=5)


class GrantNotRevokedError(Exception):
    """The mirror has stopped using a grant that may still be valid at the provider."""


def update_or_create_person(claims: Claims) -> Person:
    """Creates or updates the person with this issuer and subject. An email proves nothing."""
    profile = {"name": _one_line(claims.get("name")), "email": _one_line(claims.get("email"))}
    initial = {"password": make_password(None), "is_demo": bool(settings.DEMO_URL)}
    person, _created = Person.objects.update_or_create(
        issuer=settings.OIDC_ISSUER,
        subject=claims["sub"],
        defaults=profile,
        create_defaults=profile | initial,
    )
    return person


def sign_in(claims: Claims, tokens: Tokens) -> Person:
    """Records a sign-in and stores its tokens. A deactivated person is recorded, and refused."""
    with transaction.atomic():
        person = update_or_create_person(claims)
        if person.is_active:
            if settings.OIDC_ROLES_CLAIM:
                _take_roles_from(claims, person)
            credentials.store(person, Credential.Kind.SIGN_IN, tokens)
        action = "person.signed_in" if person.is_active else "person.refused"
        acted.send(Person, actor=person, action=action)
    if not person.is_active:
        raise SignInError(_("Your access has been switched off. Ask an admin."))
    return person


def with_role(role: Role) -> QuerySet[Person]:
    active = Person.objects.filter(issuer=settings.OIDC_ISSUER, is_active=True)
    return active.filter(groups__name=role).order_by("name")


def grant(actor: Actor, person: Person, role: str) -> None:
    set_roles(actor, person, [role], shown=[])


@transaction.atomic
def set_roles(
    actor: Actor, person: Person, roles: Iterable[str], *, shown: Iterable[str] | None = None
) -> None:
    """Applies only the differences from the roles `shown`, so another admin's change stands."""
    actor.require(Ability.ADMINISTER)
    if settings.OIDC_ROLES_CLAIM:
        raise PermissionDenied(_("Roles come from the sign-in provider, by OIDC_ROLES_CLAIM."))
    before = set(person.roles if shown is None else shown)
    granted, revoked = set(roles) - before, before - set(roles)
    if Role.ADMIN in revoked:
        _require_another_admin(person)
    held = set(person.lock().roles)
    if actor == person and not granted <= held:
        raise PermissionDenied(_("You can't grant yourself a role. Ask another admin."))
    _change_roles(actor, person, (held | granted) - revoked)


@transaction.atomic
def set_active(actor: Actor, person: Person, *, is_active: bool) -> None:
    actor.require(Ability.ADMINISTER)
    if actor == person:
        raise PermissionDenied(_("You can't deactivate yourself. Ask another admin."))
    if not is_active:
        _require_another_admin(person)
    if Person.objects.filter(pk=person.pk).exclude(is_active=is_active).update(is_active=is_active):
        if not is_active:
            _end_sign_ins(person)
            if is_mirror_operator(person):
                disconnect_mirror(actor)
        action = "person.reactivated" if is_active else "person.deactivated"
        acted.send(Person, actor=actor, action=action, person=person)


def is_mirror_operator(person: Person) -> bool:
    return credentials.of_mirror().filter(person=person).exists()


def connect_mirror(person: Person, tokens: Tokens) -> None:
    """Stores the new grant and revokes the old. GrantNotRevokedError leaves the new stored."""
    replaced = credentials.of_mirror().filter(lapsed_at=None).first()
    credentials.store_for_mirror(person, tokens)
    if replaced is None or replaced.refresh_token == tokens.refresh_token:
        return
    _revoke(replaced)
    if replaced.person == person:
        # Some providers revoke both grants. A renewal shows whether the new grant survived.
        try:
            credentials.current(credentials.of_mirror(), refused=tokens.access_token)
        except GrantRefusedError:
            message = _("The provider ended the new grant with the old one. Connect once more.")
            raise SignInError(message) from None
        except ProviderUnavailableError:
            pass  # the mirror's next renewal will tell, and alert if the grant has ended


@transaction.atomic
def disconnect_mirror(actor: Actor) -> None:
    """Deletes the mirror's grant. Revoking it, on commit, may raise GrantNotRevokedError."""
    actor.require(Ability.ADMINISTER)
    grant = credentials.of_mirror().select_for_update().first()
    if grant is None:
        return
    grant.delete()
    acted.send(Credential, actor=actor, action="mirror.disconnected")
    if not grant.lapsed_at:
        transaction.on_commit(partial(_revoke, grant))


@transaction.atomic
def sign_out(person: Person) -> None:
    """Signs a person out on every device. The mirror stays connected."""
    _end_sign_ins(person)
    acted.send(Person, actor=person, action="person.signed_out")


def _take_roles_from(claims: Claims, person: Person) -> None:
    name = settings.OIDC_ROLES_CLAIM
    # A claim's name may contain dots, as a URL does. Otherwise, dots lead into nested objects.
    value = claims.get(name)
    if value is None:
        value = claims
        for key in name.split("."):
            value = value.get(key) if isinstance(value, dict) else None
    if isinstance(value, str):
        value = value.split()
    roles = roles_among(value) if isinstance(value, list) else []
    _change_roles(SYSTEM, person, set(roles))
    person.roles_read_at = timezone.now()
    person.save(update_fields=["roles_read_at"])


def reread_roles(person: Person, *, max_age: timedelta = MAX_ROLES_AGE) -> None:
    """Refreshes roles from OIDC_ROLES_CLAIM, if set. Raises SignInError if the provider fails."""
    # Roles dated in the future were read under a wrong clock, so their age is unknown.
    is_recent = person.roles_read_at and abs(timezone.now() - person.roles_read_at) < max_age
    if not settings.OIDC_ROLES_CLAIM or is_recent:
        return
    before = credentials.current(credentials.of_person(person))
    claims = provider.userinfo(before.access_token, person.subject)
    if not {settings.OIDC_ROLES_CLAIM, settings.OIDC_ROLES_CLAIM.split(".")[0]} & claims.keys():
        # The claim is only in ID tokens, and only a new ID token shows the present roles.
        claims = _renewed_claims(person, before)
    _take_roles_from(claims, person)


def _renewed_claims(person: Person, before: Credential) -> Claims:
    after = credentials.current(credentials.of_person(person), refused=before.access_token)
    # Two ID tokens issued in the same second can be identical.
    is_new = after.id_token != before.id_token or provider.was_just_issued(after.id_token)
    claims = provider.verify(after.id_token) if is_new else {}
    # OpenID Connect Core 12.2: a refresh need give no ID token, and must not change its subject.
    if claims.get("sub") != person.subject:
        raise GrantRefusedError
    return claims


def lock_access(affected: Iterable[Person]) -> None:
    """Locks the admin group and these people, so that two admins can't remove each other."""
    Group.objects.select_for_update(no_key=True).filter(name=Role.ADMIN).first()
    for person in sorted(affected, key=lambda person: person.pk):
        person.lock()


def _require_another_admin(person: Person) -> None:
    lock_access([person])
    if list(with_role(Role.ADMIN)) == [person]:
        message = _("%s is the only admin. Give that role to someone else first.")
        raise ValidationError(message % person)


@transaction.atomic
def _change_roles(actor: Actor, person: Person, wanted: set[str]) -> None:
    held = set(person.lock().roles)
    for role in sorted(wanted ^ held):
        group, _created = Group.objects.get_or_create(name=Role(role).value)
        if role in wanted:
            person.groups.add(group)
        else:
            person.groups.remove(group)
        action = "role.granted" if role in wanted else "role.revoked"
        acted.send(Person, actor=actor, action=action, person=person, data={"role": group.name})
    person.forget_roles()


def _revoke(grant: Credential) -> None:
    """Revokes a grant at the provider. Deleting the row would leave a valid token in backups."""
    if not (grant.refresh_token and provider.revoke(grant.refresh_token)):
        message = _(
            "The sign-in provider did not confirm that the mirror's old grant has ended. "
            "End Waybill's offline access for %s there."
        )
        raise GrantNotRevokedError(message % grant.person)


def _end_sign_ins(person: Person) -> None:
    # Django ties each session to this hash, so a new one ends them all.
    person.set_unusable_password()
    person.save(update_fields=["password"])
    person.credentials.exclude(kind=Credential.Kind.MIRROR).delete()


def _one_line(value: object) -> str:
    printable = "".join(char if char.isprintable() else " " for char in str(value or "")[:200])
    return " ".join(printable.split())
