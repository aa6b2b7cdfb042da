"""The container of a tree's file: a zip archive, sealed by the SHA-256 in its comment."""

import hashlib
import io
import json
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bordercase.data.errors import InputError

FORMAT = "bordercase tree"
VERSION = 1
MANIFEST = "tree.json"
MIB = 2**20
MAX_BYTES = 512 * MIB
MAX_MANIFEST_BYTES = 64 * MIB
SEAL_BYTES = 64
NAME_END = 30 + len(MANIFEST)  # where the name of an archive's first member ends
ASK_AGAIN = "Ask for the file again, or build the tree anew."


def is_tree_file(path: Path) -> bool:
    """By its name, or by how it starts: a file that is cut short is still a tree's."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return path.suffix == ".cases" or MANIFEST.encode() in file.read(NAME_END)


def pack(manifest: Mapping[str, Any], members: Mapping[str, bytes]) -> bytes:
    """The same tree always gives the same bytes: the archive holds no time and no owner."""
    text = json.dumps(
        {"format": FORMAT, "version": VERSION, **manifest},
        indent=1,
        ensure_ascii=False,
        allow_nan=False,
    )
    members = {MANIFEST: text.encode(), **members}
    _check_sizes({name: len(data) for name, data in members.items()})
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, data in members.items():
            entry = zipfile.ZipInfo(name)
            entry.create_system, entry.external_attr = 3, 0o644 << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
        archive.comment = bytes(SEAL_BYTES)
    body = buffer.getvalue()[:-SEAL_BYTES]
    return body + _seal(body)


def unpack(path: Path) -> tuple[dict[str, Any], dict[str, bytes]]:
    """The manifest, and the other members by name."""
    with path.open("rb") as file:
        _check_sizes({"the file": path.stat().st_size})
        packed = file.read(MAX_BYTES)
    try:
        with zipfile.ZipFile(io.BytesIO(packed)) as archive:
            entries = {entry.filename: entry for entry in archive.infolist()}
            _check_sizes({name: entry.file_size for name, entry in entries.items()})
            if MANIFEST not in entries:
                raise InputError(f"It is not a tree file, or it is damaged: it has no {MANIFEST}.")
            manifest = json.loads(_read(archive, entries.pop(MANIFEST)))
            _check_version(manifest.pop("format"), manifest.pop("version"))
            if packed[-SEAL_BYTES:] != _seal(packed[:-SEAL_BYTES]):
                raise InputError(f"It was altered or damaged: its checksum is wrong. {ASK_AGAIN}")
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
            raise InputError("It is not a tree file. `bordercase build` makes one.") from None
        raise InputError(f"It is cut short, altered or damaged. {ASK_AGAIN}") from None


def _read(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    """No more than the size that the entry declares is ever unpacked."""
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise zipfile.BadZipFile
    with archive.open(entry) as member:
        return member.read(entry.file_size)


def _seal(body: bytes) -> bytes:
    return hashlib.sha256(body).hexdigest().encode()


def _check_sizes(sizes: Mapping[str, int]) -> None:
    if sum(sizes.values()) > MAX_BYTES or sizes.get(MANIFEST, 0) > MAX_MANIFEST_BYTES:
        raise InputError(
            f"The tree is too large: it unpacks to {sum(sizes.values()) / MIB:,.0f} MiB. The limit "
            f"is {MAX_BYTES // MIB} MiB, of which {MAX_MANIFEST_BYTES // MIB} for texts and fields."
        )


def _check_version(name: object, version: int) -> None:
    if name != FORMAT or version < 1:
        raise ValueError
    if version > VERSION:
        raise InputError(
            f"It is of format version {version}, from a newer bordercase; this one reads up to "
            f"version {VERSION}. Upgrade bordercase."
        )
