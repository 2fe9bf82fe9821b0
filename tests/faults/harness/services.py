"""Servers on loopback that a test can kill, freeze and start again."""

import os
import random
import signal
import socket
import subprocess
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg

from tests.support import programs


def lasting_port():
    """Below the range that the system hands out, so no one is given it while its server is down."""
    while programs.is_listening(port := random.SystemRandom().randrange(20_000, 32_000)):
        pass
    return port


class Service:
    """A program and its children."""

    def __init__(self, name, command, folder, *, port=None, **options):
        self.name, self.command, self.port = name, [str(part) for part in command], port
        self.log = folder / f"{name}.log"
        self.options = {"cwd": folder, "start_new_session": True, **options}
        self.process = None
        self.last_words = []
        """The log's last line, for each time that it exited by itself."""

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *error):
        self.kill()

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log, **self.options)

    def wait_until_ready(self):
        if self.port:
            programs.wait_until(lambda: programs.is_listening(self.port), 120, self.name)

    @property
    def has_exited(self):
        process = self.process
        return process is not None and process.poll() is not None

    def children(self):
        listed = Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children")
        return [int(pid) for pid in listed.read_text().split()]

    def revive(self):
        """As a supervisor would."""
        if self.has_exited:
            with self.killed():
                pass

    def kill(self):
        if self.has_exited:
            self.last_words.append(self.log.read_text().strip().rpartition("\n")[2])
        process, self.process = self.process, None
        if process:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def kill_children(self):
        for pid in self.children():
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    @contextmanager
    def killed(self):
        self.kill()
        try:
            yield
        finally:
            self.start()
            self.wait_until_ready()

    @contextmanager
    def frozen(self):
        """It still accepts connections, and answers none."""
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)


def redis(folder):
    port, program = lasting_port(), programs.find("redis-server", "valkey-server")
    options = ["--port", port, "--bind", "127.0.0.1", "--save", "", "--dir", folder]
    return Service("redis", [program, *options], folder, port=port)


def redis_url(service):
    return f"redis://127.0.0.1:{service.port}/0"


class Postgres:
    """With its default durability, which the suite's other servers give up for speed."""

    def __init__(self, data):
        self.data, self.port = data, lasting_port()
        self.url = f"postgres://postgres@127.0.0.1:{self.port}/postgres"
        self.log = data.parent / "log"

    @classmethod
    @contextmanager
    def start(cls):
        with programs.postgres() as port:
            with psycopg.connect(host="127.0.0.1", port=port, user="postgres") as connection:
                [data] = connection.execute("SHOW data_directory").fetchone()
            server = cls(Path(data))
            with server.stopped("fast"):
                pass
            yield server

    @contextmanager
    def stopped(self, mode):
        """`immediate` is a crash: the next start replays the write-ahead log."""
        self._control("stop", "-m", mode)
        try:
            yield
        finally:
            self._control("start", "-l", self.log, "-o", f"-p {self.port} -k '' -h 127.0.0.1")

    def _control(self, *arguments):
        command = [programs.postgres_program("pg_ctl"), "-D", self.data, "-w", *arguments]
        owner = self.data.owner() if programs.IS_ROOT else None
        subprocess.run(command, check=True, cwd=self.data, stdout=subprocess.DEVNULL, user=owner)


class Relay:
    """Stands before a server, so that the server can be absent and still keep its memory."""

    def __init__(self, target_port):
        self.target, self.port = ("127.0.0.1", target_port), lasting_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.sockets = set()

    def __enter__(self):
        listener = socket.create_server(("127.0.0.1", self.port))
        self.sockets.add(listener)
        threading.Thread(target=self._accept, args=[listener], daemon=True).start()
        return self

    def __exit__(self, *error):
        for each in list(self.sockets):
            self._close(each)

    @contextmanager
    def absent(self):
        """Open connections are cut, and new ones refused."""
        self.__exit__()
        try:
            yield
        finally:
            self.__enter__()

    def _accept(self, listener):
        with suppress(OSError):
            while True:
                pair = listener.accept()[0], socket.create_connection(self.target)
                self.sockets.update(pair)
                for ends in (pair, pair[::-1]):
                    ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._pump, args=ends, daemon=True).start()

    def _pump(self, source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)
        self._close(source)
        self._close(sink)

    def _close(self, end):
        self.sockets.discard(end)
        with suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)
        end.close()
