"""The command line of `python -m sandbox`."""

import argparse
import os
import signal
import socket
import sys
import threading
from contextlib import suppress
from pathlib import Path

from sandbox import server


def main() -> None:
    options = _parser().parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        options.data_dir.mkdir(parents=True, exist_ok=True, mode=0o700)
        listener = socket.create_server(("127.0.0.1", options.port))
    except OSError as error:
        sys.exit(f"The sandbox can't start: {error}")
    waybill_url = options.waybill_url.rstrip("/")
    with (
        suppress(KeyboardInterrupt),
        server.running(
            listener, options.data_dir, waybill_url, demo=options.demo, real_time=options.real_time
        ) as url,
    ):
        sys.stdout.write(f"Sandbox ready at {url}\n")
        sys.stdout.flush()
        _wait(for_parent=options.exit_with_parent)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m sandbox",
        description="A stand-in payment gateway, identity provider and merchant.",
    )
    parser.add_argument("--port", type=int, default=0, help="0, the default, picks a free port")
    parser.add_argument("--data-dir", type=Path, required=True, help="where the state is kept")
    parser.add_argument("--waybill-url", default="http://127.0.0.1:8000")
    parser.add_argument("--demo", action="store_true", help="real time, history and traffic")
    parser.add_argument("--real-time", action="store_true", help="real time, and nothing in it")
    parser.add_argument("--exit-with-parent", action="store_true", help="stop when stdin closes")
    return parser


def _wait(*, for_parent: bool) -> None:
    if not for_parent:
        threading.Event().wait()
    while os.read(sys.stdin.fileno(), 1024):
        pass


if __name__ == "__main__":
    main()
