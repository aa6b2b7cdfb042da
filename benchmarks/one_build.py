"""One build in a process of its own, which prints its seconds and the bytes that it added at most.

Usage: python -m benchmarks.one_build python|command FILE.npz SPACE TREE
"""

import resource
import sys
import time
from pathlib import Path

import numpy as np

import bordercase as bc
from bordercase.cli import run
from bordercase.tree.build import build_tree


def peak_bytes() -> int:
    """Linux's own figure is used where there is one: the other starts at the parent's peak."""
    status = Path("/proc/self/status")
    if status.exists():
        return 1024 * int(status.read_text().split("VmHWM:")[1].split()[0])
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def main(interface: str, file: str, space: str, tree: str) -> None:
    bare, start = peak_bytes(), time.perf_counter()
    try:
        if interface == "python":  # the caller's arrays stay alive, and count
            arrays = dict(np.load(file))
            build_tree(bc.Predictions(**arrays), space=space).save(tree)
        else:
            sys.argv[1:] = ["build", file, "--space", space, "-o", tree]
            run()
    finally:
        print(time.perf_counter() - start, peak_bytes() - bare)


if __name__ == "__main__":
    main(*sys.argv[1:])
