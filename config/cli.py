"""The `waybill` command, and `manage.py`."""

import io
import os
import sys
from importlib.metadata import version

from django.conf import settings
from django.core.management import CommandError, execute_from_command_line
from django.db import OperationalError, ProgrammingError

from config.startup import given_signing_keys, load_settings, require_installation

USAGE = """\
usage: waybill COMMAND [options]

  demo        Try Waybill against a stand-in gateway
  serve       Migrate, then serve the pages and do the background work
  migrate     Bring the database up to date
  doctor      Check the settings, and each assumption about the gateway
  sync        One mirror pass in the foreground
  status      The state of each endpoint and feed
  export      Deliveries, actions or requests, to standard output
  plan        An endpoint's recovery plan, sending nothing
  reconcile   An inbox export against the mirror
  verify      The audit trail, or an evidence bundle with no database
  scrub       Remove a secret that redaction missed from an audit entry
  grant       Give a role to someone who has signed in once
  confirmaccount
              Confirm that new endpoints are of the same gateway account
  reencrypt   Encrypt the stored tokens again, with the first of TOKEN_KEYS

`waybill COMMAND --help` lists a command's options. Django's own commands work too."""

# Without an installation, these commands would create an empty one and report on that.
NEED_INSTALLATION = {
    "status",
    "export",
    "plan",
    "reconcile",
    "scrub",
    "grant",
    "reencrypt",
    "confirmaccount",
}


def main() -> None:
    command, *arguments = sys.argv[1:] or ["--help"]
    if command in ("--help", "-h", "help") and not arguments:
        sys.stdout.write(f"{USAGE}\n")
    elif command == "--version":
        sys.stdout.write(f"{version('waybill-dashboard')}\n")
    elif command == "demo":
        # The demo chooses its own settings, so it must run before any are loaded.
        from config.serve import demo

        demo.main(arguments)
    elif command == "verify":
        _verify(arguments)
    else:
        if command in NEED_INSTALLATION and not {"--help", "-h"} & {*arguments}:
            is_bundle = command == "export" and any(each.endswith("bundle") for each in arguments)
            require_installation(signs=is_bundle or command == "scrub")
        _run_django_command()


def _verify(arguments: list[str]) -> None:
    """Runs `verify`, without creating a data folder and keys on an auditor's machine."""
    from dashboard.management.commands.verify import Command

    verify = Command()
    parser = verify.create_parser("waybill", "verify")
    try:
        options = parser.parse_args(arguments)
    except CommandError as error:
        reason = str(error).removeprefix("Error: ")
        parser.exit(2, f"{parser.format_usage()}{parser.prog}: error: {reason}\n")
    if options.bundle or options.public_key or options.earlier:
        settings.configure(USE_I18N=False)
        verify.run_from_argv(sys.argv)
    elif options.show_key and (keys := given_signing_keys()):
        settings.configure(USE_I18N=False, AUDIT_SIGNING_KEYS=keys)
        verify.run_from_argv(sys.argv)
    else:
        require_installation(signs=True)
        _run_django_command()


def _run_django_command() -> None:
    load_settings()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="")  # an export is the same bytes anywhere
    try:
        execute_from_command_line(sys.argv)
    except (OperationalError, ProgrammingError) as error:
        reason = str(error).splitlines()[0]
        sys.exit(
            f"waybill: the database can't be used: {reason}\n"
            "Check DATABASE_URL, and run `waybill migrate` if this is a new or upgraded database."
        )
    except KeyboardInterrupt:
        sys.exit("waybill: interrupted before the end.")
    except BrokenPipeError:
        # The reader left, as `head` does. Python would complain again as it flushes on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
