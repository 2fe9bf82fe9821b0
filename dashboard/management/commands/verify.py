"""A bundle is checked with no settings, so what needs the database is imported only when used."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandError, CommandParser

from auditlog.bundles import archive, checking
from auditlog.faults import BrokenTrailError
from auditlog.signing import PublicKeys
from dashboard.sentences import proof


class Command(BaseCommand):
    help = "Check the audit trail, or an evidence bundle with no database and no settings."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("bundle", nargs="?", type=Path, metavar="BUNDLE")
        parser.add_argument(
            "--public-key",
            type=Path,
            metavar="FILE",
            help="the key that a bundle must be signed by",
        )
        parser.add_argument(
            "--earlier",
            type=Path,
            metavar="BUNDLE",
            help="a bundle that you kept, whose checkpoint this one must still pass through",
        )
        parser.add_argument(
            "--show-key", action="store_true", help="print this installation's public key, and stop"
        )

    def handle(
        self, *, bundle: Path | None, public_key: Path | None, earlier: Path | None, **options: Any
    ) -> None:
        if options["show_key"] and not (bundle or public_key or earlier):
            self.stdout.write(PublicKeys.ours().pem)
        elif bundle and public_key:
            self.verify_bundle(bundle, public_key, earlier)
        elif bundle or public_key or earlier:
            raise CommandError("To check a bundle: waybill verify BUNDLE --public-key FILE")
        else:
            self.verify_trail()

    def verify_trail(self) -> None:
        from accounts.models import SYSTEM
        from dashboard.audit import checks

        try:
            report = checks.verify_now(SYSTEM)
        except OSError as error:
            raise CommandError(f"AUDIT_CHECKPOINT_DIR can't be read: {error}") from None
        text = "\n".join(proof.findings(report))
        if not report.has_passed:
            raise CommandError(text)
        self.stdout.write(text)

    def verify_bundle(self, bundle: Path, public_key: Path, earlier: Path | None) -> None:
        try:
            verified = checking.verify(bundle, archive.read_keys(public_key), earlier=earlier)
        except (archive.BundleError, BrokenTrailError) as error:
            raise CommandError(f"The bundle failed its check. {error}") from None
        said, end = verified.manifest, verified.manifest.checkpoint
        filters = ", ".join(f"{name}={value!r}" for name, value in said.filter.items())
        lines = [
            f"The bundle is intact. Entries: {said.count:,}.",
            f"Signed by the key {verified.signer}.",
            f"Made by {said.made_by!r} at {_utc(said.made_at)}. Filter: {filters or 'none'}.",
            f"Checkpoint: entry {end.number}, hash {end.hash}.",
            *(["It continues the earlier bundle's chain."] if earlier else []),
            *proof.coverage_notes(said.coverage, _utc),
            *(proof.blind_spell(spell, _utc) for spell in said.coverage.blind_spells),
        ]
        self.stdout.write("\n".join(lines))


def _utc(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
