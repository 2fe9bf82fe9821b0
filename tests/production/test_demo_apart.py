"""Nothing that the demo made can be served as a real installation, nor the other way round."""

import pytest

from tests.production import shell
from tests.support.demo import clean_environment, demo

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("demo-apart")]

SERVE = "waybill serve --port 0"


@pytest.fixture(scope="module")
def demo_data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    with demo(folder):
        return folder / "data/demo"


def refusal(command, folder, **settings):
    env = clean_environment(folder, **shell.COMPLETE | settings)
    done = shell.run(f"exec {command}", shell.activated(env), folder)
    assert done.returncode == 1
    assert "Traceback" not in done.stderr
    return done.stderr


@pytest.mark.parametrize(
    "command", [SERVE, *(shell.PROCFILE[name] for name in ("web", "commands", "beat"))]
)
def test_no_process_starts_on_the_demos_folder(demo_data, tmp_path, command):
    assert "keys are the demo's" in refusal(command, tmp_path, WAYBILL_DATA_DIR=demo_data)


def test_nor_on_its_database_with_other_keys(demo_data, tmp_path):
    url = f"sqlite:///{demo_data}/waybill.sqlite3"
    assert "database is the demo's" in refusal(SERVE, tmp_path, DATABASE_URL=url)


def test_nor_with_one_of_its_keys_even_as_an_old_one(demo_data, tmp_path):
    keys = f"{'n' * 32},{(demo_data / 'audit_signing_key.key').read_text()}"
    assert "keys are the demo's" in refusal(SERVE, tmp_path, AUDIT_SIGNING_KEY=keys)


def test_nor_by_claiming_to_be_the_demo(demo_data, tmp_path):
    claim = {"WAYBILL_DEMO_URL": "http://127.0.0.1:9", "WAYBILL_DATA_DIR": demo_data}
    assert "WAYBILL_DEMO_URL is for the demo alone" in refusal(SERVE, tmp_path, **claim)


def test_shell_commands_keep_its_keys_from_a_real_gateway(demo_data, tmp_path):
    real = {"WAYBILL_DATA_DIR": demo_data, "GATEWAY_URL": "https://api.gateway.example"}
    assert "real GATEWAY_URL" in refusal("waybill status", tmp_path, **real)


def test_the_demo_leaves_a_real_installation_alone_even_in_a_folder_of_its_name(tmp_path):
    real = tmp_path / "data/demo"
    real.mkdir(parents=True)
    (real / "waybill.sqlite3").write_text("real")
    assert "is not the demo's" in refusal("waybill demo --port 0", tmp_path)
    assert [path.read_text() for path in real.iterdir()] == ["real"]
