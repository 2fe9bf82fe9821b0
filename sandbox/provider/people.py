"""The people who can sign in, and what the provider remembers of their sign-ins."""

from dataclasses import dataclass, field

import msgspec

from sandbox.clock import Instant

BASIC_ACR = "urn:sandbox:acr:basic"
STEP_UP_ACR = "urn:sandbox:acr:step-up"


class Person(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    key: str
    subject: str
    name: str
    email: str
    roles: tuple[str, ...]


# The surnames mean "make-believe", "example", "test", "trial", "model" and "tale".
PEOPLE = (
    Person("support", "usr_01K2A7MAX4SP", "Mali Sommut", "mali@example.com", ("support",)),
    Person("lead", "usr_01K2A7NRN8D1", "Niran Tuayang", "niran@example.com", ("lead",)),
    Person("lead2", "usr_01K2A7PM52D2", "Pim Thotsop", "pim@example.com", ("lead",)),
    Person("auditor", "usr_01K2A7ARN6AT", "Arun Thotlong", "arun@example.com", ("auditor",)),
    Person("admin", "usr_01K2A7DAW3AM", "Dao Chamlong", "dao@example.com", ("admin",)),
    Person("newcomer", "usr_01K2A7TN79NC", "Ton Nithan", "ton@example.com", ()),
)


@dataclass(eq=False)
class SignIn:
    person_key: str
    at: Instant
    acr: str = BASIC_ACR
    session_id: str = ""
    is_step_up: bool = False
    is_used: bool = False


@dataclass
class Directory:
    people: dict[str, Person] = field(default_factory=lambda: {each.key: each for each in PEOPLE})
    sessions: dict[str, SignIn] = field(default_factory=dict)  # each browser's latest sign-in
    grants: dict[str, SignIn] = field(default_factory=dict)  # by auth code or refresh token
    step_ups: dict[str, SignIn] = field(default_factory=dict)  # by step-up token
    refreshes: int = 0
