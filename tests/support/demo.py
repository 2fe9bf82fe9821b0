"""`waybill demo`, as a process."""

import os
import re
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass

from tests.support import programs
from tests.support.sandbox import Sandbox


@dataclass
class Demo:
    process: subprocess.Popen
    printed: str
    url: str
    sandbox: Sandbox

    def endpoint(self, name):
        return next(each["id"] for each in self.sandbox.info()["endpoints"] if each["name"] == name)


def clean_environment(folder, **more):
    ours = ("DJANGO_", "GATEWAY_", "DATABASE_URL", "BASE_URL", "WAYBILL_")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    return kept | {"WAYBILL_DATA_DIR": str(folder / "data"), **{k: str(v) for k, v in more.items()}}


@contextmanager
def demo(folder, **environment):
    with (
        (folder / "errors.log").open("a") as errors,
        programs.running(
            [*programs.WAYBILL, "demo", "--port", "0"],
            cwd=folder,
            env=clean_environment(folder, **environment),
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
        ) as process,
    ):
        printed = ""
        while "Ctrl-C" not in printed:
            line = process.stdout.readline()
            assert line, (folder / "errors.log").read_text()
            printed += line
        url, sandbox_url = re.findall(r"http://[\d.:]+", printed)
        yield Demo(process, printed, url, Sandbox(sandbox_url))
