"""The sum of the rows of each group, many times as fast as `np.add.at`."""

from bordercase.base.arrays import Array, Floats, Ints
from bordercase.kernels.compile import kernel


@kernel
def add_by_group(rows: Floats, groups: Ints, sums: Array) -> None:
    """Add each row to its group's line of `sums`, in the rows' order."""
    for i in range(len(rows)):
        row, total = rows[i], sums[groups[i]]
        for k in range(len(row)):
            total[k] += row[k]
