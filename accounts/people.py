"""People, their roles, and the end of their sign-in."""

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

ROLES_CLAIM_LIFE = timedelta(minutes=5)


class GrantNotRevokedError(Exception):
    """The mirror no longer uses a grant, which may live on at the provider."""


def recognise(claims: Claims) -> Person:
    """A person is their issuer and subject. Their name and email may change, and prove nothing."""
    shown = {name: _one_line(claims.get(name)) for name in ("name", "email")}
    person, _created = Person.objects.update_or_create(
        issuer=settings.OIDC_ISSUER,
        subject=claims["sub"],
        defaults=shown,
        create_defaults=shown
        | {"password": make_password(None), "is_demo": bool(settings.DEMO_URL)},
    )
    return person


def sign_in(claims: Claims, tokens: Tokens) -> Person:
    """Records a sign-in and stores its tokens. A deactivated person is recorded, and refused."""
    with transaction.atomic():
        person = recognise(claims)
        if person.is_active:
            if settings.OIDC_ROLES_CLAIM:
                _take_roles_from(claims, person)
            credentials.keep(person, Credential.Kind.SIGN_IN, tokens)
        action = "person.signed_in" if person.is_active else "person.refused"
        acted.send(Person, actor=person, action=action)
    if not person.is_active:
        raise SignInError(_("Your access has been switched off. Ask an admin."))
    return person


def with_role(role: Role) -> QuerySet[Person]:
    able = Person.objects.filter(issuer=settings.OIDC_ISSUER, is_active=True)
    return able.filter(groups__name=role).order_by("name")


def grant(actor: Actor, person: Person, role: str) -> None:
    set_roles(actor, person, [role], shown=[])


@transaction.atomic
def set_roles(
    actor: Actor, person: Person, roles: Iterable[str], *, shown: Iterable[str] | None = None
) -> None:
    """Only what differs from the roles `shown` changes, so another admin's change stands."""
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
    """Revokes the grant that it replaces. If that may live on, it raises once it has connected."""
    replaced = credentials.of_mirror().filter(lapsed_at=None).first()
    credentials.keep_for_mirror(person, tokens)
    if replaced is None or replaced.refresh_token == tokens.refresh_token:
        return
    _revoke(replaced)
    if replaced.person == person:
        # To some providers the two are one grant. A renewal shows whether the new one survived.
        try:
            credentials.current(credentials.of_mirror(), refused=tokens.access_token)
        except GrantRefusedError:
            raise SignInError(
                _("The provider ended the new grant with the old one. Connect once more.")
            ) from None
        except ProviderUnavailableError:
            pass  # the mirror's own renewals will show, and alert if it has not


@transaction.atomic
def disconnect_mirror(actor: Actor) -> None:
    """It takes effect whatever the provider says. If the grant may live on, the commit raises."""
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
    """On every device. The mirror's grant is its own, and stays."""
    _end_sign_ins(person)
    acted.send(Person, actor=person, action="person.signed_out")


def _take_roles_from(claims: Claims, person: Person) -> None:
    name = settings.OIDC_ROLES_CLAIM
    # A claim's name may hold dots of its own, as a URL does; otherwise they lead into objects.
    value = claims.get(name)
    if value is None:
        value = claims
        for key in name.split("."):
            value = value.get(key) if isinstance(value, dict) else None
    listed = value.split() if isinstance(value, str) else value if isinstance(value, list) else []
    _change_roles(SYSTEM, person, set(roles_among(listed)))
    person.roles_read_at = timezone.now()
    person.save(update_fields=["roles_read_at"])


def reread_roles(person: Person, *, max_age: timedelta = ROLES_CLAIM_LIFE) -> None:
    """Ask the provider again, if it decides roles. Raises SignInError if it won't say."""
    # A reading that is dated in the future was made under a wrong clock, at no known time.
    is_recent = person.roles_read_at and abs(timezone.now() - person.roles_read_at) < max_age
    if not settings.OIDC_ROLES_CLAIM or is_recent:
        return
    holder = credentials.of_person(person)
    before = credentials.current(holder)
    claims = provider.userinfo(before.access_token, person.subject)
    if not {settings.OIDC_ROLES_CLAIM, settings.OIDC_ROLES_CLAIM.split(".")[0]} & claims.keys():
        # The claim travels in ID tokens alone, and only a new one is evidence.
        claims = _renewed_claims(person, before)
    _take_roles_from(claims, person)


def _renewed_claims(person: Person, before: Credential) -> Claims:
    after = credentials.current(credentials.of_person(person), refused=before.access_token)
    # Two that are issued in one second can be alike to the letter.
    is_new = after.id_token != before.id_token or provider.was_just_issued(after.id_token)
    claims = provider.verify(after.id_token) if is_new else {}
    # OpenID Connect Core 12.2: a refresh need give no ID token, and must not change its subject.
    if claims.get("sub") != person.subject:
        raise GrantRefusedError
    return claims


def lock_access(affected: Iterable[Person]) -> None:
    """Until the commit, so that two admins can't each remove the other."""
    Group.objects.select_for_update(no_key=True).filter(name=Role.ADMIN).first()
    for person in sorted(affected, key=lambda person: person.pk):
        person.lock()


def _require_another_admin(person: Person) -> None:
    lock_access([person])
    if list(with_role(Role.ADMIN)) == [person]:
        raise ValidationError(
            _("%s is the only admin. Give that role to someone else first.") % person
        )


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
    """Deleting is not enough, since backups hold the token too."""
    if not (grant.refresh_token and provider.revoke(grant.refresh_token)):
        raise GrantNotRevokedError(
            _(
                "The sign-in provider did not confirm that the mirror's old grant has ended. "
                "End Waybill's offline access for %s there."
            )
            % grant.person
        )


def _end_sign_ins(person: Person) -> None:
    # Django ties each session to this hash, so a new one ends them all.
    person.set_unusable_password()
    person.save(update_fields=["password"])
    person.credentials.exclude(kind=Credential.Kind.MIRROR).delete()


def _one_line(value: object) -> str:
    printable = "".join(char if char.isprintable() else " " for char in str(value or "")[:200])
    return " ".join(printable.split())
