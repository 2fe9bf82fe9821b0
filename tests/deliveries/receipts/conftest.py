import json

import pytest


class Desk:
    """The merchant's two files, and the command."""

    def __init__(self, world, folder):
        self.world = world
        self.folder = folder

    def inbox(self, without=()):
        lines = self.world.sandbox.inbox_csv().splitlines(keepends=True)
        return "".join(line for line in lines if line.partition(",")[0] not in without)

    def events(self, without=()):
        events = [each for each in self.world.sandbox.events() if each["id"] not in without]
        return json.dumps({"data": events, "has_more": False, "next_cursor": None})

    def run(self, *options, inbox=None, events=None, sync=True):
        if sync:
            self.world.connect_mirror()
            self.world.sync("deliveries")
        (self.folder / "inbox.csv").write_text(inbox or self.inbox(), encoding="utf-8")
        if events:
            (self.folder / "events.json").write_text(events, encoding="utf-8")
            options += ("--events", str(self.folder / "events.json"))
        return self.world.command("reconcile", str(self.folder / "inbox.csv"), *options)

    def report(self, *options, **files):
        return json.loads(self.run("--json", *options, **files))

    def gaps(self, *options, **files):
        found = self.report(*options, **files)["gaps"]
        return [(gap["first"], gap["last"], gap["verdict"]) for gap in found]

    def emit(self, *poisons, **options):
        """One event for each, a minute apart. None is an event that arrives."""
        ids = []
        for poison in poisons:
            ids += self.world.sandbox.emit(poison=poison, **options)
            self.world.advance(60)
        return ids

    def emit_while_disabled(self, count=1, **options):
        self.world.sandbox.disable()
        ids = self.emit(*[None] * count, **options)
        self.world.sandbox.enable()
        return ids


@pytest.fixture
def desk(world, tmp_path):
    return Desk(world, tmp_path)
