from deliveries.replays import running
from tests.support import recovery


def queued_slice(world):
    """The command of a replay's only slice, which no worker has taken yet."""
    world.failed_delivery()
    world.sandbox.emit()
    world.sync()
    recovery.pass_the_duplicate_test(world)
    replay = recovery.ask(world)
    recovery.approve(world.stepped_up("lead"), replay)
    running.advance(replay)
    return replay.slices.get().command
