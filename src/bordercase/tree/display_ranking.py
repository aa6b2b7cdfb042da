"""Which rows to show first: those with the lowest keys, and the lowest of each class."""

import numpy as np
import polars as pl

from bordercase.base.arrays import Array, Ints
from bordercase.sources.sampling import BottomK


def shortlist(start: int, keys: Array, classes: Ints, most: int) -> pl.DataFrame:
    """The rows of one chunk that could be among the first `most` of all chunks."""
    rows, chosen = np.arange(len(keys)), []
    for strata, quota in ((np.zeros_like(classes), most), (classes, 1)):
        lowest = BottomK(np.full(strata.max(initial=0) + 1, quota))
        lowest.offer(rows, strata, keys)
        chosen.append(lowest.kept()[0])
    at = np.union1d(*chosen)
    return pl.DataFrame({"at": start + at, "key": keys[at], "class": classes[at]})


def rank_shortlists(shortlists: pl.DataFrame, most: int, each_class: bool) -> Ints:
    """The positions of the first `most` rows, from the shortlists of all chunks."""
    ranked = shortlists.sort("key", "at")
    leaders = ranked.unique("class", keep="first", maintain_order=True).head(most // 2 * each_class)
    chosen = pl.concat([leaders, ranked.head(most)]).unique("at", maintain_order=True)
    return chosen.head(most).sort("key", "at")["at"].to_numpy().astype(int)
