"""The product's own settings, read from a clean environment."""

import atexit
import os
import shutil
import tempfile

from config.serve.demo import REAL_SETTINGS

_folder = tempfile.mkdtemp(prefix="waybill-tests-")
atexit.register(shutil.rmtree, _folder, ignore_errors=True)
for _name in [name for name in os.environ if name.startswith(REAL_SETTINGS)]:
    if _name != "DJANGO_SETTINGS_MODULE":
        del os.environ[_name]
os.environ |= {
    "WAYBILL_DATA_DIR": _folder,
    "WAYBILL_DEMO_URL": "http://127.0.0.1",  # keeps a developer's .env out
    "BASE_URL": "http://127.0.0.1:8000",
    "TIME_ZONE": "Asia/Bangkok",
    "GATEWAY_ENDPOINTS": "whep_A=Wallet",
    "GATEWAY_READS_PER_SECOND": "0",
}
if os.environ.get("TEST_DATABASE") == "postgres":
    os.environ["DATABASE_URL"] = "postgres://postgres@127.0.0.1/postgres"  # conftest adds the port

from config.settings import *  # noqa: E402, F403
from config.settings import DATABASES  # noqa: E402

del os.environ["WAYBILL_DEMO_URL"]
DEMO_URL = ""
if "sqlite" in DATABASES["default"]["ENGINE"]:
    # A file, so that threads and child processes meet the locks that they would in use.
    DATABASES["default"]["OPTIONS"]["init_command"] += "; PRAGMA synchronous=OFF"
    DATABASES["default"]["TEST"] = {"NAME": f"{_folder}/test.sqlite3"}
