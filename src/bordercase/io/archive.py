"""The container of bordercase's own files: a zip archive, sealed by the SHA-256 in its comment."""

import hashlib
import io
import json
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bordercase.base.errors import InputError

MIB = 2**20
SEAL_BYTES = 64


@dataclass
class Archive:
    """One kind of file. Its first member is a JSON manifest."""

    noun: str
    version: int
    made_by: str  # the command
    advice: str  # for a file that is damaged
    max_bytes: int
    max_manifest_bytes: int
    compression: int = zipfile.ZIP_DEFLATED

    @property
    def manifest(self) -> str:
        return f"{self.noun}.json"

    def begins(self, path: Path) -> bool:
        """Whether a file starts like one of this kind, even if it is cut short."""
        with path.open("rb") as file:
            return self.manifest.encode() in file.read(30 + len(self.manifest))

    def pack(self, manifest: Mapping[str, Any], members: Mapping[str, bytes]) -> bytes:
        """The same contents always give the same bytes: the archive holds no time and no owner."""
        text = json.dumps(
            {"format": f"bordercase {self.noun}", "version": self.version, **manifest},
            indent=1,
            ensure_ascii=False,
            allow_nan=False,
        )
        members = {self.manifest: text.encode(), **members}
        self._check_sizes({name: len(data) for name, data in members.items()})
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
            for name, data in members.items():
                entry = zipfile.ZipInfo(name)
                entry.create_system, entry.external_attr = 3, 0o644 << 16
                archive.writestr(entry, data, self.compression)
            archive.comment = bytes(SEAL_BYTES)
        with buffer.getbuffer() as packed:  # sealed in place: copies would triple a large file
            packed[-SEAL_BYTES:] = _seal(packed[:-SEAL_BYTES])
        return buffer.getvalue()

    def unpack(self, path: Path) -> tuple[dict[str, Any], dict[str, bytes]]:
        """The manifest, and the other members by name."""
        with path.open("rb") as file:
            self._check_sizes({"the file": (size := path.stat().st_size)})
            packed = file.read(size or self.max_bytes)
        other = f"It is not a {self.noun} file"
        try:
            with zipfile.ZipFile(io.BytesIO(packed)) as archive:
                entries = {entry.filename: entry for entry in archive.infolist()}
                self._check_sizes({name: entry.file_size for name, entry in entries.items()})
                if self.manifest not in entries:
                    raise InputError(f"{other}, or it is damaged: it has no {self.manifest}.")
                manifest = json.loads(_read(archive, entries.pop(self.manifest)))
                self._check_version(manifest.pop("format"), manifest.pop("version"))
                if packed[-SEAL_BYTES:] != _seal(packed[:-SEAL_BYTES]):
                    raise InputError(
                        f"It was altered or damaged: its checksum is wrong. {self.advice}"
                    )
                return manifest, {name: _read(archive, entry) for name, entry in entries.items()}
        except InputError:
            raise
        except (
            zipfile.BadZipFile,
            zlib.error,
            EOFError,
            ValueError,
            LookupError,
            TypeError,
            AttributeError,
            RuntimeError,
        ):
            if packed[:2] != b"PK"[: len(packed)]:
                raise InputError(f"{other}. `bordercase {self.made_by}` makes one.") from None
            raise InputError(f"It is cut short, altered or damaged. {self.advice}") from None

    def _check_sizes(self, sizes: Mapping[str, int]) -> None:
        total = sum(sizes.values())
        if total > self.max_bytes or sizes.get(self.manifest, 0) > self.max_manifest_bytes:
            raise InputError(
                f"The {self.noun} is too large: it unpacks to {total / MIB:,.0f} MiB. The limit is "
                f"{self.max_bytes // MIB} MiB, of which {self.max_manifest_bytes // MIB} for texts "
                "and fields."
            )

    def _check_version(self, name: object, version: int) -> None:
        if name != f"bordercase {self.noun}" or version < 1:
            raise ValueError
        if version > self.version:
            raise InputError(
                f"It is of format version {version}, from a newer bordercase; this one reads up to "
                f"version {self.version}. Upgrade bordercase."
            )


def _read(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    """No more than the size that the entry declares is ever unpacked."""
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise zipfile.BadZipFile
    with archive.open(entry) as member:
        return member.read(entry.file_size)


def _seal(body: bytes | memoryview) -> bytes:
    return hashlib.sha256(body).hexdigest().encode()
