"""Folders in the MNIST format: train-images-idx3-ubyte.gz and its three siblings."""

import gzip
from pathlib import Path

import numpy as np
from numpy.typing import NDArray


def read_split(folder: Path, split: str) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """The images and labels of "train" or "t10k"."""
    return _read(folder / f"{split}-images-idx3-ubyte"), _read(
        folder / f"{split}-labels-idx1-ubyte"
    )


def _read(path: Path) -> NDArray[np.uint8]:
    data = path.read_bytes() if path.exists() else gzip.decompress(Path(f"{path}.gz").read_bytes())
    shape = np.frombuffer(data, ">u4", count=data[3], offset=4)
    return np.frombuffer(data, np.uint8, offset=4 + shape.nbytes).reshape(shape)
