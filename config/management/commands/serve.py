from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.core.management import BaseCommand, CommandParser, call_command

from config import environment
from config.serve import embedded
from config.serve.ports import listen
from config.startup import require_settings


class Command(BaseCommand):
    help = "Migrate, then serve the pages and do the background work in one process."
    requires_system_checks = ()

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--port", type=int, help="default: that of an http BASE_URL, or 8000")
        parser.add_argument("--host", default="127.0.0.1", help="default: %(default)s")

    def handle(self, *, host: str, port: int | None, **options: Any) -> None:
        require_settings()
        base = urlsplit(settings.BASE_URL)
        if port is None:
            port = (base.scheme == "http" and base.port) or 8000
        listener = listen(host, port)
        if not environment.text("BASE_URL"):
            settings.BASE_URL = f"http://127.0.0.1:{listener.getsockname()[1]}"
        call_command("migrate", verbosity=0)
        embedded.serve(listener, announce=self.announce)

    def announce(self) -> None:
        self.stdout.write(f"Waybill is at {settings.BASE_URL}/ (Ctrl-C stops it)")
        self.stdout.flush()
