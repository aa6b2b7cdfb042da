"""The rows to show first, chosen chunk by chunk without sorting them all."""

import numpy as np
import polars as pl

from bordercase.base.arrays import Array, Ints


def shortlist_of_chunk(start: int, keys: Array, classes: Ints, most: int) -> pl.DataFrame:
    """The rows that could be shown first: the `most` lowest keys, and each class's lowest."""
    cut = np.partition(keys, most)[most] if len(keys) > most else np.inf
    lowest = np.union1d(np.flatnonzero(keys < cut), np.flatnonzero(keys == cut)[:most])
    least = np.full(classes.max(initial=0) + 1, np.inf)
    np.minimum.at(least, classes, keys)
    leaders = np.flatnonzero(keys == least[classes])
    at = np.union1d(lowest, leaders[np.unique(classes[leaders], return_index=True)[1]])
    return pl.DataFrame({"at": start + at, "key": keys[at], "class": classes[at]})


def rank_shortlists(shortlists: pl.DataFrame, most: int, each_class: bool) -> Ints:
    """The positions of the first `most` rows, from the shortlists of all chunks."""
    ranked = shortlists.sort("key", "at")
    leaders = ranked.unique("class", keep="first", maintain_order=True).head(most // 2 * each_class)
    chosen = pl.concat([leaders, ranked.head(most)]).unique("at", maintain_order=True)
    return chosen.head(most).sort("key", "at")["at"].to_numpy().astype(int)
