"""The kind of file that holds a tree."""

from pathlib import Path

from bordercase.io.archive import MIB, Archive

TREE_FILE = Archive(
    noun="tree",
    version=1,
    made_by="build",
    advice="Ask for the file again, or build the tree anew.",
    max_bytes=512 * MIB,
    max_manifest_bytes=64 * MIB,
)


def is_tree_file(path: Path) -> bool:
    return path.is_file() and (path.suffix == ".cases" or TREE_FILE.begins(path))
