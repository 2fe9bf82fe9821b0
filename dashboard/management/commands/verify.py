"""Checking a bundle needs no settings, so database modules are imported only where used."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec
from django.conf import settings
from django.core.management import BaseCommand, CommandError, CommandParser

from auditlog.bundles import archive, checking
from auditlog.trail.faults import BrokenTrailError
from auditlog.trail.signing import PublicKeys
from dashboard.sentences import proof


class Command(BaseCommand):
    help = "Check the audit trail, or an evidence bundle with no database and no settings."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("bundle", nargs="?", type=Path, metavar="BUNDLE")
        parser.add_argument(
            "--public-key", type=Path, metavar="FILE", help="the key that must have signed a bundle"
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
            self.show_key()
        elif bundle and public_key:
            self.verify_bundle(bundle, public_key, earlier)
        elif bundle or public_key or earlier:
            raise CommandError("To check a bundle: waybill verify BUNDLE --public-key FILE")
        else:
            self.verify_trail()

    def show_key(self) -> None:
        keys = PublicKeys.ours()
        # A command run with the wrong data folder creates a new key, which has signed nothing.
        if settings.INSTALLED_APPS:
            from auditlog.trail import checkpoints

            last = checkpoints.latest()
            if last and not keys.signer_of(last.message, last.signature):
                raise CommandError(
                    "The key here did not sign the trail's last checkpoint. "
                    "Check AUDIT_SIGNING_KEY and WAYBILL_DATA_DIR."
                )
        self.stdout.write(keys.pem)

    def verify_trail(self) -> None:
        from accounts.models import SYSTEM
        from deliveries.audit import checks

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
        manifest, checkpoint = verified.manifest, verified.manifest.checkpoint
        coverage = msgspec.structs.replace(manifest.coverage, as_of=manifest.made_at)
        filters = ", ".join(f"{name}={value!r}" for name, value in manifest.filter.items())
        made_at = _utc(manifest.made_at)
        lines = [
            f"The bundle is intact. Entries: {manifest.count:,}.",
            f"Signed by the key {verified.signer}.",
            f"Made by {manifest.made_by!r} at {made_at}. Filter: {filters or 'none'}.",
            f"Checkpoint: entry {checkpoint.number}, hash {checkpoint.hash}.",
            f"The whole trail had last passed its check at {_utc(manifest.last_check.at)}."
            if manifest.last_check
            else "It records no check of the whole trail, so it vouches only for its own part.",
            *(["It continues the earlier bundle's chain."] if earlier else []),
            *proof.coverage_notes(coverage, _utc),
            *(proof.unread_period(period, _utc) for period in coverage.unread_periods),
        ]
        self.stdout.write("\n".join(lines))


def _utc(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
