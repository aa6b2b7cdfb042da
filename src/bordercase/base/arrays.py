"""Names for the array types that pass between modules."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float32]
Ints: TypeAlias = NDArray[np.signedinteger[Any]]
Mask: TypeAlias = NDArray[np.bool_]


def position_type(rows: int) -> np.dtype[np.signedinteger[Any]]:
    return np.dtype(np.int32) if rows < 2**31 else np.dtype(np.int64)
