"""The table of some explanations."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from bordercase.kernels.tree_arrays import FINAL, NONE, RIVAL, SUPPORT
from bordercase.tree.explanation import NOT_NEAR

if TYPE_CHECKING:
    from bordercase.tree.explanations import Explanations


def table_of(batch: "Explanations") -> pl.DataFrame:
    tree, top, cases = batch.tree, batch.top, np.ascontiguousarray(batch.found.cases)
    case_ids = tree.cases.ids.extend_constant(None, 1)  # so that NONE, the last, is null
    away = [pl.Series(each).replace(np.inf, None) for each in batch.found.distances.copy()]
    absent = pl.Series([tree.why_no_case(c) for c in range(len(tree.classes))], dtype=pl.String)
    notes = [
        absent.gather(top.predicted),
        pl.when(pl.Series(batch.far & (cases[SUPPORT] != NONE))).then(pl.lit(NOT_NEAR)),
        absent.gather(top.runner_up),
    ]
    return pl.select(
        id=batch.rows[:].ids,
        predicted=tree.class_names.gather(top.predicted),
        runner_up=tree.class_names.gather(top.runner_up),
        margin=pl.Series(top.margin),
        support_id=case_ids.gather(cases[SUPPORT]),
        support_distance=away[SUPPORT],
        rival_id=case_ids.gather(cases[RIVAL]),
        final_id=case_ids.gather(cases[FINAL]),
        agrees=pl.Series(batch.agrees),
        path=tree.paths.gather(cases[FINAL]),
        rival_distance=away[RIVAL],
        final_distance=away[FINAL],
        far=pl.Series(batch.far),
        note=pl.concat_str(notes, separator=" ", ignore_nulls=True).replace("", None),
    )
