import json
import os
import subprocess
import zipfile

import pytest
from django.core.exceptions import PermissionDenied

from accounts.models import SYSTEM
from auditlog.bundles import archive
from auditlog.models import Entry
from auditlog.trail import chain, scrubbing, signing, trail
from dashboard.forms.audit import AuditFilter
from dashboard.lists.bundle import export_bundle
from tests.auditlog.trails import action, full_access, recompute, sql, verify, write_notes
from tests.support.world import DAY, START, WAYBILL, environment, waybill, words


class Desk:
    """An auditor's folder, with the public key in it."""

    def __init__(self, folder):
        self.folder, self.key = folder, folder / "key.pem"
        self.key.write_text(verify("--show-key")[1])

    def bundle(self, name="bundle.zip", **filters):
        form = AuditFilter(filters)
        assert form.is_valid()
        (self.folder / name).write_bytes(b"".join(export_bundle(SYSTEM, form)))
        return self.folder / name

    def verify(self, bundle, *options):
        return verify(bundle, "--public-key", self.key, *options)


@pytest.fixture
def desk(ten_entries, tmp_path):
    return Desk(tmp_path)


def read(bundle, name):
    with zipfile.ZipFile(bundle) as files:
        return files.read(name)


def repack(bundle, changes, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(bundle) as old:
        files = {name: old.read(name) for name in old.namelist()} | changes
    with zipfile.ZipFile(bundle, "w", method) as new:
        for name, data in files.items():
            new.writestr(name, data)


def changed(line, **fields):
    return json.dumps(json.loads(line) | fields).encode() + b"\n"


def with_sixth(**fields):
    return lambda lines: [*lines[:5], changed(lines[5], **fields), *lines[6:]]


TAMPERING = [
    (with_sixth(actor_name="someone else"), "Entry 6 was edited."),
    (with_sixth(body="{}"), "Entry 6 was edited."),
    (with_sixth(body="{}", digest=chain.digest("{}")), "Entry 6 was edited."),
    (with_sixth(previous=chain.ORIGIN), "Entry 6 was edited."),
    (with_sixth(approved=True), "Entry 6 was edited."),
    (lambda lines: [*lines[:5], b"[" * 10**6 + b"\n", *lines[6:]], "Entry 6 was edited."),
    (lambda lines: [*lines[:5], b'{"body":"\xff"}\n', *lines[6:]], "Entry 6 was edited."),
    (lambda lines: lines[:5] + lines[6:], "Entry 6 was removed."),
    (lambda lines: lines[1:], "Entry 1 was removed."),
    (
        lambda lines: [*lines[:5], changed(lines[5], target="x"), *lines[5:]],
        "Entry 6 was inserted.",
    ),
    (lambda lines: [*lines, changed(lines[5], number=12)], "Entry 12 was inserted."),
    (lambda lines: [*lines[:5], lines[6], lines[5], *lines[7:]], "reordered, first at entry 6."),
    (lambda lines: lines[:7], "cut off from entry 8. It had reached 10."),
    (with_sixth(), "entries.jsonl is not the file that was signed."),
]


def test_an_auditor_checks_last_quarter_elsewhere_with_the_gateway_down(world, tmp_path):
    for number, days in enumerate([200, 100, 5, 70]):
        world.sandbox.put("actions", action(f"act_{number}", START - days * DAY))
        world.sync("actions")
    world.sandbox.fault("status", path="/v1", status=503, times=None)
    auditor, quarter = world.visitor("auditor"), {"since": "2026-04-01", "until": "2026-06-30"}
    (tmp_path / "key.pem").write_bytes(auditor.get("/audit/public-key.pem").content)
    bundle = tmp_path / "q2.zip"
    bundle.write_bytes(b"".join(auditor.get("/audit/bundle.zip", quarter).streaming_content))

    # A setting that would stop any other command, and a home in which nothing may appear.
    bare = {"HOME": str(tmp_path), "PATH": os.environ["PATH"], "DATABASE_URL": "nonsense"}
    result = waybill("verify", "q2.zip", "--public-key", "key.pem", env=bare, cwd=tmp_path)
    assert (result.returncode, result.stderr) == (0, "")
    assert "The bundle is intact. Entries: 2." in result.stdout
    assert "mirrored since 2026-08-21 03:00 UTC" in result.stdout
    assert sorted(path.name for path in tmp_path.iterdir()) == ["key.pem", "q2.zip"]

    manifest = json.loads(read(bundle, "manifest.json"))
    assert (manifest["filter"], manifest["count"]) == (quarter, 2)
    assert manifest["checkpoint"]["hash"] == Entry.objects.get(action="export.made").hash
    enclosed = map(json.loads, read(bundle, "entries.jsonl").splitlines())
    assert [entry["gateway_id"] for entry in enclosed] == ["act_1", "act_3"]

    repack(bundle, {"entries.jsonl": b""})
    result = waybill("verify", "q2.zip", "--public-key", "key.pem", env=bare, cwd=tmp_path)
    assert result.returncode == 1
    assert "cut off from entry 3" in result.stderr


def test_the_shell_writes_a_bundle(desk):
    with (desk.folder / "shell.zip").open("wb") as file:
        command = [*WAYBILL, "export", "actions", "--format", "bundle", "--after", "8"]
        subprocess.run(command, stdout=file, env=environment(), cwd=desk.folder, check=True)
    assert "Entries: 2." in desk.verify(desk.folder / "shell.zip")[1]


def test_a_bundle_of_nothing_still_verifies(desk):
    assert "intact. Entries: 0." in desk.verify(desk.bundle(q="no such text"))[1]


def test_each_kind_of_tampering_is_caught_and_located(desk):
    bundle = desk.bundle()
    lines = read(bundle, "entries.jsonl").splitlines(keepends=True)
    for tamper, expected in TAMPERING:
        repack(bundle, {"entries.jsonl": b"".join(tamper(lines))})
        has_passed, said = desk.verify(bundle)
        assert not has_passed
        assert expected in said
    repack(bundle, {"entries.jsonl": b"".join(lines)})
    assert desk.verify(bundle)[0]


def test_an_entry_cannot_be_passed_off_as_filtered_out(desk):
    bundle = desk.bundle()
    _, *others = read(bundle, "entries.jsonl").splitlines(keepends=True)
    marks = read(bundle, "chain.txt").replace(b"+", b"-", 1)
    repack(bundle, {"entries.jsonl": b"".join(others), "chain.txt": marks})
    assert "chain.txt is not the file that was signed" in desk.verify(bundle)[1]


def test_a_changed_manifest_fails_even_when_signed_with_another_key(desk, settings):
    bundle = desk.bundle()
    manifest = changed(read(bundle, "manifest.json"), count=5)
    repack(bundle, {"manifest.json": manifest})
    assert "not signed by this key" in desk.verify(bundle)[1]

    settings.AUDIT_SIGNING_KEYS = ["another key " * 3]
    repack(bundle, {"manifest.sig": signing.sign(manifest)})
    assert "not signed by this key" in desk.verify(bundle)[1]


def test_a_scrubbed_entry_travels_with_the_record_of_its_scrub(desk):
    trail.record(SYSTEM, "event.noted", "evt_2", text="hunter2")
    scrubbing.scrub(SYSTEM, [11], "hunter2", reason="Ticket 7")
    bundle = desk.bundle(target="evt_2")
    assert "intact. Entries: 1." in desk.verify(bundle)[1]
    assert b"hunter2" not in read(bundle, "entries.jsonl")


def test_a_bundle_of_a_broken_trail_fails(desk):
    for change, expected in [
        ("body = '{}' WHERE number = 7", "Entry 7 was edited"),
        ("target = 'x' WHERE number = 6", "already broken at entry 6"),
    ]:
        with full_access():
            sql(f"UPDATE auditlog_entry SET {change}")
        assert expected in desk.verify(desk.bundle())[1]


def test_no_bundle_is_made_of_a_recomputed_trail(world):
    auditor = world.visitor("auditor")
    auditor.get("/audit/bundle.zip")
    with full_access():
        sql("UPDATE auditlog_entry SET target = 'x'")
        recompute()
    assert "No bundle was made" in words(auditor.get("/audit/bundle.zip", follow=True))


def test_an_earlier_bundle_exposes_a_rewrite_by_the_holder_of_the_key(desk, settings):
    kept = desk.bundle("kept.zip")
    write_notes(3)
    assert "continues" in desk.verify(desk.bundle(after_entry=11), "--earlier", kept)[1]
    assert "reaches back" in desk.verify(desk.bundle(after_entry=13), "--earlier", kept)[1]

    with full_access():
        sql("UPDATE auditlog_entry SET target = 'x' WHERE number = 2")
        recompute()
    settings.AUDIT_CHECKPOINT_DIR = desk.folder
    rewritten = desk.bundle(after_entry=8)
    assert desk.verify(rewritten)[0]
    assert "from entry 1 to entry 11" in desk.verify(rewritten, "--earlier", kept)[1]


def test_a_bad_file_gets_a_plain_error(desk, monkeypatch):
    monkeypatch.setattr(archive, "MAX_LINE_BYTES", archive.MIB)
    good = desk.bundle().read_bytes()
    bundle = desk.folder / "bad.zip"
    for changes, expected in [
        ({"../extra": b""}, "holds exactly these files"),
        ({f"{n:0200}": b"" for n in range(5000)}, "lists too many files"),
        ({"manifest.json": b" " * (archive.MAX_MANIFEST_BYTES + 1)}, "manifest.json is too large"),
        ({"entries.jsonl": b"\n" * 2 * archive.MIB}, "entries.jsonl is too large"),
        ({"entries.jsonl": b" " * (archive.MIB + 1)}, "is over 1 MiB"),
    ]:
        bundle.write_bytes(good)
        repack(bundle, changes)
        assert expected in desk.verify(bundle)[1]
    repack(bundle, {}, zipfile.ZIP_BZIP2)
    assert "packed in an odd way" in desk.verify(bundle)[1]
    for data in (b"", b"not a zip", good[:-30], good[:200] + b"\xff" * 50 + good[250:]):
        bundle.write_bytes(data)
        assert "not a bundle, or is damaged" in desk.verify(bundle)[1]
    assert "can't be read: No such file" in desk.verify(desk.folder / "absent.zip")[1]
    assert "holds no Ed25519 public key" in verify(bundle, "--public-key", bundle)[1]
    assert "waybill verify BUNDLE --public-key FILE" in verify(bundle)[1]


def test_support_is_refused_by_the_service_too(world):
    with pytest.raises(PermissionDenied):
        export_bundle(world.person("support"), AuditFilter({}))
