"""What the shell commands share: the settings check, finding an endpoint, and output."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from django.core import checks
from django.core.management import BaseCommand, CommandError
from rich.console import Console
from rich.table import Table
from rich.text import Text

from deliveries.models import Endpoint
from gateway.schemas import stamp

PIPE_WIDTH = 200


class GatewayCommand(BaseCommand):
    """A command that refuses to run until the gateway and its endpoints are configured."""

    def check(self, *args: Any, **kwargs: Any) -> None:
        if problems := checks.run_checks(tags=["gateway"], include_deployment_checks=True):
            raise CommandError(" ".join(f"{problem.msg} {problem.hint}." for problem in problems))

    def find_endpoint(self, text: str) -> Endpoint:
        endpoints = Endpoint.objects.configured()
        # An exact id wins over a name, or an id in another letter case.
        for endpoint in sorted(endpoints, key=lambda each: each.pk != text):
            if text.strip().lower() in (endpoint.pk.lower(), str(endpoint).lower()):
                return endpoint
        known = ", ".join(endpoint.pk for endpoint in endpoints)
        raise CommandError(f"{text} is not in GATEWAY_ENDPOINTS, which has {known}.")

    def write_json(self, data: Any) -> None:
        self.stdout.write(json.dumps(data, indent=2, ensure_ascii=False, default=stamp))

    def write_table(self, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        table = Table(*headings, box=None, pad_edge=False)
        for row in rows:
            # As Text, so that nothing in a cell is read as markup.
            table.add_row(*(Text(str("-" if cell is None else cell)) for cell in row))
        console = Console(width=None if self.stdout.isatty() else PIPE_WIDTH)
        with console.capture() as captured:
            console.print(table)
        self.stdout.write("\n".join(line.rstrip() for line in captured.get().splitlines()))
