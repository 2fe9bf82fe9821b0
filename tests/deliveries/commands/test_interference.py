"""Nothing that goes on beside a command may break it or hold it up."""

import threading
import time

import pytest
from django.core.management import CommandError
from django.db import OperationalError, connection, transaction

from accounts import credentials, people
from accounts.models import SYSTEM, Credential
from accounts.sign_in import provider
from deliveries.models import Command, Notice
from tests.support.world import HOUR, MINUTE, at_once


@pytest.mark.parametrize("beside", ["a step-up", "a new role"])
def test_a_resend_does_not_deadlock_with_a_change_to_its_sender(world, beside):
    """The resend holds the trail, and its commit checks the foreign key to its sender."""
    delivery, support = world.failed_delivery(), world.stepped_up("support")
    has_the_trail = threading.Event()

    def resend():
        with transaction.atomic():
            world.resend(support, delivery)
            has_the_trail.set()
            time.sleep(1)

    def change():
        has_the_trail.wait(30)
        if beside == "a step-up":
            world.step_up(support)
        else:
            people.grant(SYSTEM, support, "lead")

    assert at_once(resend, change) == [None, None]


def test_a_rotated_token_is_saved_once_the_database_is_back(world):
    world.advance(HOUR)
    before, outage = world.sandbox.refreshes(), iter(range(3))

    def restarting(execute, *query):
        if world.sandbox.refreshes() > before and next(outage, None) is not None:
            raise OperationalError("the database system is starting up")
        return execute(*query)

    with connection.execute_wrapper(restarting):
        credentials.current(credentials.of_mirror())
    world.advance(HOUR)
    world.sync()
    assert world.sandbox.refreshes() == before + 2


def die_after_the_rotation(world, holder):
    """The provider has spent the token, and the dead worker's lease is all that was saved."""
    grant = {"grant_type": "refresh_token", "refresh_token": holder.get().refresh_token}
    provider.exchange(grant)
    holder.update(refreshing_until=world.sandbox.now() + credentials.REFRESH_LEASE)
    world.advance(credentials.REFRESH_LEASE + MINUTE)


@pytest.mark.slow
def test_a_rotation_lost_with_its_worker_costs_the_sender_one_step_up(world):
    delivery, support = world.failed_delivery(), world.stepped_up("support")
    world.resend(support, delivery)
    die_after_the_rotation(world, credentials.of_person(support))
    world.run(MINUTE)
    assert Command.objects.get().state == "parked"

    world.step_up(support)
    world.run(MINUTE)
    assert [each["key"] for each in world.sandbox.commands()] == [Command.objects.get().key]


def test_a_rotation_lost_by_the_mirror_is_told_to_people(world):
    die_after_the_rotation(world, credentials.of_mirror())
    with pytest.raises(CommandError, match="An admin must connect it"):
        world.sync()
    world.work()
    assert Credential.objects.get(kind="mirror").lapsed_at
    assert Notice.objects.filter(kind=Notice.Kind.CREDENTIAL_LAPSED).count() == 1
