from functools import cached_property

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.auth.models import Group
from django.core.exceptions import PermissionDenied
from django.db import models
from django.utils.translation import gettext

from accounts.fields import EncryptedField
from accounts.roles import ABILITIES, SHELL_ABILITIES, Ability, Role, roles_among


class Actor:
    """The person, or the system, on whose behalf a service acts."""

    @property
    def abilities(self) -> set[Ability]:
        raise NotImplementedError

    def can(self, ability: Ability) -> bool:
        return ability in self.abilities

    def require(self, ability: Ability) -> None:
        if not self.can(ability):
            raise PermissionDenied(gettext("Your role does not allow this."))


class System(Actor):
    """Shell commands and background work, which can neither send nor approve."""

    subject = "system"
    abilities = SHELL_ABILITIES

    def __str__(self) -> str:
        return "system"


SYSTEM = System()


class Person(Actor, AbstractBaseUser):
    issuer = models.CharField()
    subject = models.CharField()
    name = models.CharField(blank=True)
    email = models.CharField(blank=True, help_text="For display only: it proves nothing.")
    language = models.CharField(blank=True)
    is_active = models.BooleanField(default=True)
    is_demo = models.BooleanField(default=False, help_text="They signed in to `waybill demo`.")
    groups = models.ManyToManyField(Group, related_name="people")
    roles_read_at = models.DateTimeField(null=True, help_text="From OIDC_ROLES_CLAIM.")

    objects = BaseUserManager["Person"]()

    USERNAME_FIELD = "id"

    class Meta:
        constraints = [models.UniqueConstraint(fields=["issuer", "subject"], name="person_once")]

    def __str__(self) -> str:
        return self.name or self.email or self.subject

    @cached_property
    def roles(self) -> list[Role]:
        return roles_among({group.name for group in self.groups.all()})

    @property
    def abilities(self) -> set[Ability]:
        roles = self.roles if self.is_active else []
        return {ability for role in roles for ability in ABILITIES[role]}

    def lock(self) -> "Person":
        """Locks and rereads the row. A full lock would block the audit trail's foreign keys."""
        return Person.objects.select_for_update(no_key=True).get(pk=self.pk)

    def forget_roles(self) -> None:
        """Clears the cached roles. As a method, it also works through a lazy `request.user`."""
        self.__dict__.pop("roles", None)


class Credential(models.Model):
    """A person's tokens from the provider, encrypted."""

    class Kind(models.TextChoices):
        SIGN_IN = "sign_in"
        STEP_UP = "step_up"
        MIRROR = "mirror"

    person = models.ForeignKey(Person, models.CASCADE, related_name="credentials")
    kind = models.CharField(choices=Kind)
    access_token = EncryptedField(blank=True)
    refresh_token = EncryptedField(blank=True)
    id_token = EncryptedField(blank=True)
    granted_at = models.DateTimeField()
    expires_at = models.DateTimeField()
    refresh_expires_at = models.DateTimeField(null=True, help_text="If the provider says.")
    refreshing_until = models.DateTimeField(null=True)
    renewals = models.IntegerField(default=0)
    lapsed_at = models.DateTimeField(null=True, help_text="When the provider refused to renew it.")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["person", "kind"], name="credential_once"),
            models.UniqueConstraint(
                fields=["kind"], condition=models.Q(kind="mirror"), name="one_mirror_operator"
            ),
        ]

    def __str__(self) -> str:
        return f"{self.kind} of {self.person_id}"


class Flow(models.Model):
    """A browser's visit to the provider. A cookie ties the flow to the browser that began it."""

    state = models.CharField(primary_key=True)
    purpose = models.CharField()
    next_url = models.TextField()
    began_at = models.DateTimeField()
    library_data = models.JSONField(default=dict)  # mozilla-django-oidc's nonce and PKCE verifier

    def __str__(self) -> str:
        return f"{self.purpose} at {self.began_at}"

    @property
    def cookie_name(self) -> str:
        return self.state[:16]
