"""Sets as bits, 64 members to a word."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from bordercase.base.arrays import Ints
from bordercase.kernels.compile import inlined


def bit_sets(sets: int, members: int) -> Ints:
    return np.zeros((sets, (members + 63) // 64), np.int64)


@inlined
def put(sets: Ints, which: int, member: int, present: bool) -> None:
    bit = 1 << (member & 63)
    word = sets[which, member >> 6]
    sets[which, member >> 6] = word | bit if present else word & ~bit


if TYPE_CHECKING:

    def lowest_bit(word: int) -> int:
        """The position of the lowest bit that is set. For kernels only."""

    def count_ones(word: int) -> int:
        """The number of bits that are set. For kernels only."""
else:

    @intrinsic
    def count_ones(_: Any, word: Any) -> Any:
        return types.int64(types.int64), lambda _, builder, __, values: builder.ctpop(values[0])

    @intrinsic
    def lowest_bit(_: Any, word: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return builder.cttz(values[0], context.get_constant(types.boolean, True))

        return types.int64(types.int64), generate
