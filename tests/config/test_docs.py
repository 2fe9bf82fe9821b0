import re

from django.core.management import get_commands

from tests.support.sandbox import ROOT

PAGE = (ROOT / "docs/configuration.md").read_text()


def test_the_docs_list_every_setting_and_no_other():
    source = (ROOT / "config/settings.py").read_text()
    read = set(re.findall(r'env\.\w+\(\s*"([A-Z_]+)"', source))
    listed = set(re.findall(r"^\| `([A-Z_]+)` \|", PAGE, re.MULTILINE))
    assert listed == read | {"WAYBILL_DEMO_URL"}
    example = re.findall(r"^(\w+)=", (ROOT / "deploy/env.example").read_text(), re.MULTILINE)
    assert set(example) - read == {"POSTGRES_PASSWORD"}


def test_the_docs_list_every_command_of_ours():
    ours = {name for name, app in get_commands().items() if (ROOT / app).is_dir()}
    listed = set(re.findall(r"^\| `([a-z]+)", PAGE, re.MULTILINE))
    assert listed == ours | {"demo", "migrate", "check"}


def test_the_architecture_names_only_files_that_exist():
    text = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    named = re.findall(r"`([a-z_/]+(?:\.py|/))`", text)
    packages = ["", "config", "dashboard", "deliveries", "auditlog", "accounts", "gateway"]
    missing = [
        name for name in named if not any((ROOT / each / name).exists() for each in packages)
    ]
    assert len(named) > 50
    assert missing == []
