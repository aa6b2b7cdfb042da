"""Cut the demo's sample from Fashion-MNIST, as Debian's dataset-fashion-mnist installs it.

Usage: python -m scripts.cut_demo_sample [FOLDER]
"""

import sys
from pathlib import Path

import numpy as np

from benchmarks.idx import read_split
from bordercase.demo.sample import IMAGES

PER_CLASS = 600


def main(folder: str = "/usr/share/datasets/fashion-mnist") -> None:
    images, labels = read_split(Path(folder), "train")
    firsts = np.sort(np.concatenate([np.flatnonzero(labels == c)[:PER_CLASS] for c in range(10)]))
    np.savez_compressed(IMAGES, images=images[firsts], labels=labels[firsts])
    print(f"Wrote {len(firsts):,} images to {IMAGES}")


if __name__ == "__main__":
    main(*sys.argv[1:])
