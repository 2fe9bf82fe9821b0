"""`waybill demo`, which runs `serve` against the sandbox, in a data folder of its own."""

import argparse
import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx
import platformdirs
from django.core.management import call_command

from config import environment
from config.serve.ports import listen
from config.startup import load_settings, require_settings

# The demo must never reach a real installation's database, keys, gateway or alert channels.
REAL_SETTINGS = (
    *("ALERT_", "AUDIT_", "BO_OIDC_", "DATABASE_URL", "DJANGO_", "GATEWAY_", "METRICS_"),
    *("MONEY_", "OIDC_", "REDIS_URL", "SECRET_KEY", "STEP_UP_", "TOKEN_KEYS", "CELERY_"),
    "RETENTION_",
)


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="waybill demo", description="Try Waybill in a sandbox.")
    parser.add_argument("--port", type=int, default=8000, help="default: %(default)s")
    port = parser.parse_args(arguments).port
    home = Path(os.environ.get("WAYBILL_DATA_DIR") or platformdirs.user_data_path("waybill"))
    folder = home.expanduser() / "demo"
    for name in [name for name in os.environ if name.startswith(REAL_SETTINGS)]:
        del os.environ[name]
    _prepare_folder(folder)

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    listener = listen("127.0.0.1", port)
    base_url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    with suppress(KeyboardInterrupt), _sandbox(folder / "sandbox", base_url) as sandbox_url:
        info = _control(sandbox_url, "info")
        os.environ |= _settings(info, folder, base_url, sandbox_url)
        load_settings().DEMO_URL = sandbox_url
        require_settings()
        call_command("migrate", verbosity=0)

        from config.serve import embedded

        _admit_people(info, sandbox_url)
        embedded.serve(listener, announce=lambda: _announce(info, base_url, sandbox_url, folder))


def _prepare_folder(folder: Path) -> None:
    """Creates the demo's folder and keys. The keys' prefix tells it from a real data folder."""
    prefix, first = environment.DEMO_KEY_PREFIX, environment.key_file("SECRET_KEY", folder)
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if any(folder.iterdir()) and not (first.exists() and first.read_text().startswith(prefix)):
            sys.exit(f"waybill: {folder} is not the demo's. Move it, or set WAYBILL_DATA_DIR.")
        for name in environment.KEY_SETTINGS:
            environment.generated_key(name, folder, prefix)
    except OSError as error:
        sys.exit(f"waybill: WAYBILL_DATA_DIR: can't use {folder}: {error.strerror}.")


@contextmanager
def _sandbox(folder: Path, base_url: str) -> Iterator[str]:
    command = [sys.executable, "-P", "-m", "sandbox", "--demo", "--exit-with-parent", "--port", "0"]
    command += ["--data-dir", str(folder), "--waybill-url", base_url]
    sys.stdout.write("Starting the sandbox...\n")
    with subprocess.Popen(  # noqa: S603
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, start_new_session=True
    ) as process:
        try:
            ready = process.stdout.readline() if process.stdout else ""
            if not ready:
                sys.exit("waybill: the sandbox did not start.")
            yield ready.split()[-1]
        finally:
            process.terminate()


def _control(sandbox_url: str, verb: str, **arguments: Any) -> Any:
    reply = httpx.post(f"{sandbox_url}/control/{verb}", json=arguments, trust_env=False, timeout=30)
    return reply.raise_for_status().json()


def _settings(info: Any, folder: Path, base_url: str, sandbox_url: str) -> dict[str, str]:
    return {
        "WAYBILL_DATA_DIR": str(folder),
        "WAYBILL_DEMO_URL": sandbox_url,
        "BASE_URL": base_url,
        "GATEWAY_URL": sandbox_url,
        "GATEWAY_BACKOFFICE_URL": sandbox_url,
        "GATEWAY_ENDPOINTS": ",".join(f"{each['id']}={each['name']}" for each in info["endpoints"]),
        "GATEWAY_PAGE_SIZE": "200",
        "GATEWAY_READS_PER_SECOND": "50",
        "OIDC_ISSUER": info["issuer"],
        "OIDC_CLIENT_ID": info["client_id"],
        "OIDC_CLIENT_SECRET": info["client_secret"],
        "no_proxy": "127.0.0.1",
    }


def _admit_people(info: Any, sandbox_url: str) -> None:
    """Gives the sandbox's people their roles on the first start, and connects the mirror."""
    from accounts import credentials, people
    from accounts.models import SYSTEM, Person
    from accounts.sign_in import provider

    # The sandbox takes a new port at each start, and its issuer moves with it.
    Person.objects.update(issuer=info["issuer"])
    is_first_start = not Person.objects.exists()
    for each in info["people"]:
        person = people.update_or_create_person({"sub": each["subject"], **each})
        for role in each["roles"] if is_first_start else []:
            people.grant(SYSTEM, person, role)
        if each["key"] == "admin":
            tokens = provider.read_tokens(_control(sandbox_url, "tokens", person="admin"))
            credentials.store_for_mirror(person, tokens)


def _announce(info: Any, base_url: str, sandbox_url: str, folder: Path) -> None:
    people = [
        f"  {each['name']:<24} {', '.join(each['roles']) or 'no role'}" for each in info["people"]
    ]
    lines = [
        f"\nWaybill is at {base_url}/\n",
        "Sign in with one click as any of these:",
        *people,
        f"\nBreak and mend the merchant's handler at {sandbox_url}/",
        f"The data is kept in {folder}. Ctrl-C stops everything.\n",
    ]
    sys.stdout.write("\n".join(lines))
    sys.stdout.flush()
