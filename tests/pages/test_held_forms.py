from django.contrib.sessions.models import Session

from deliveries.models import Command
from tests.support.world import MINUTE, words


def test_a_form_waits_for_its_step_up_redacted_and_says_so_when_it_has_waited_too_long(world):
    delivery, support = world.failed_delivery(), world.visitor("support")
    form = {"submission": "0f8fad5b-d9cb-469f-a165-708677289501", "ticket": "1234567890 sk_live_ZQ"}
    to_provider = support.post(f"/deliveries/{delivery.pk}/resend/", form)
    held = str(Session.objects.get().get_decoded())
    assert "7890" in held
    assert "123456" not in held
    assert "sk_live" not in held

    world.advance(11 * MINUTE)
    page = support.get(support.through_provider(to_provider), follow=True)
    assert "took too long, so nothing was done" in words(page)
    assert not Command.objects.exists()
