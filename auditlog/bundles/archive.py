"""Opening a bundle, which may come from anyone. Nothing is unpacked, and every read is bounded."""

import hashlib
import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast

import msgspec
from django.utils.translation import gettext as _

from auditlog.bundles import manifest
from auditlog.bundles.manifest import Manifest
from auditlog.trail.signing import PublicKeys

MIB = 2**20
CHUNK = MIB // 4
MAX_KEY_FILE_BYTES = MIB // 16
MAX_READ_BYTES = MIB
MAX_MANIFEST_BYTES = 16 * MIB
MAX_LINE_BYTES = 32 * MIB
SIGNATURE_SIZE = 64
MEMBERS = sorted([manifest.MANIFEST, manifest.SIGNATURE, manifest.ENTRIES, manifest.CHAIN])


class BundleError(Exception):
    pass


def read_keys(path: Path) -> PublicKeys:
    with _reading(path), path.open("rb") as file:
        keys = PublicKeys.from_pem(file.read(MAX_KEY_FILE_BYTES))
    if not keys.keys:
        raise BundleError(_("%s holds no Ed25519 public key in PEM form.") % path)
    return keys


@contextmanager
def opened(path: Path, keys: PublicKeys) -> Iterator["Archive"]:
    with _reading(path), _SmallReads(io.FileIO(path)) as file, zipfile.ZipFile(file) as members:
        yield Archive(members, keys)


class Archive:
    """A bundle whose manifest has a valid signature. Its other files are not yet checked."""

    def __init__(self, members: zipfile.ZipFile, keys: PublicKeys) -> None:
        self.members = members
        if sorted(members.namelist()) != MEMBERS:
            raise BundleError(_("A bundle holds exactly these files: %s.") % ", ".join(MEMBERS))
        for each in members.infolist():
            # Python unpacks the other methods with no bound on memory.
            is_plain = each.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
            if not is_plain or each.flag_bits & 1:
                raise BundleError(_("%s is encrypted, or packed in an odd way.") % each.filename)
        text = self._read(manifest.MANIFEST, MAX_MANIFEST_BYTES)
        signer = keys.signer_of(text, self._read(manifest.SIGNATURE, SIGNATURE_SIZE))
        if signer is None:
            raise BundleError(
                _("The manifest is not signed by this key. It was changed, or signed with another.")
            )
        self.signer = signer
        try:
            self.manifest = msgspec.json.decode(text, type=Manifest)
        except (ValueError, RecursionError) as error:
            raise BundleError(_("The manifest can't be read: %s") % error) from None
        is_known = self.manifest.files.keys() == {manifest.ENTRIES, manifest.CHAIN}
        if self.manifest.format != manifest.FORMAT or not is_known:
            raise BundleError(_("This version of Waybill does not know the bundle's format."))

    def lines(self, name: str) -> Iterator[bytes]:
        """Yields a file's lines, even a little past its signed size, to locate an addition."""
        self._check_size(name, self.manifest.files[name].size + MAX_LINE_BYTES)
        with io.BufferedReader(self.members.open(name), CHUNK) as file:  # type: ignore[type-var]
            while line := file.readline(MAX_LINE_BYTES + 1):
                if len(line) > MAX_LINE_BYTES:
                    raise BundleError(
                        _("A line of %(name)s is over %(size)d MiB.")
                        % {"name": name, "size": MAX_LINE_BYTES // MIB}
                    )
                yield line

    def require_as_signed(self, name: str) -> None:
        signed = self.manifest.files[name]
        if self.members.getinfo(name).file_size != signed.size or self._hash(name) != signed.sha256:
            raise BundleError(_("%s is not the file that was signed.") % name)

    def _hash(self, name: str) -> str:
        with self.members.open(name) as file:
            return hashlib.file_digest(cast(zipfile.ZipExtFile, file), "sha256").hexdigest()

    def _read(self, name: str, max_bytes: int) -> bytes:
        self._check_size(name, max_bytes)
        with self.members.open(name) as file:
            return file.read(max_bytes)  # with no size, zipfile would inflate without bound

    def _check_size(self, name: str, max_bytes: int) -> None:
        # zipfile gives no more of a member than the size that it declares.
        if self.members.getinfo(name).file_size > max_bytes:
            raise BundleError(
                _("%(name)s is too large: over %(size)s bytes.")
                % {"name": name, "size": f"{max_bytes:,}"}
            )


class _SmallReads(io.BufferedReader):
    """Refuses large reads, because zipfile reads a directory of any claimed size at once."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size and size > MAX_READ_BYTES:
            raise zipfile.BadZipFile(_("it lists too many files"))
        return super().read(size)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BundleError(
            _("%(path)s can't be read: %(why)s.") % {"path": path, "why": error.strerror or error}
        ) from None
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeError) as error:
        raise BundleError(
            _("%(path)s is not a bundle, or is damaged: %(why)s.") % {"path": path, "why": error}
        ) from None
