"""A stream's figures: the errors over time, and two models side by side."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter, StrMethodFormatter

from bordercase.base.formatting import percent
from bordercase.report.decision_maps import map_pictures
from bordercase.report.figures.canvas import EDGE, FAINT, GAP, LINE, LIT, TOP, Box, axes_in, titled

if TYPE_CHECKING:
    from bordercase.stream.learner.run import Run
    from bordercase.stream.monitor.difference import Difference
    from bordercase.stream.monitor.update import Update

SERVED = "#b85c00"
# In inches.
PANEL, LINE_HEIGHT, ENTRY = 2.5, 0.22, 1.3
MOST_ENTRIES, MOST_BARS = 18, 8


def run(result: Run[Update], target: Any) -> Axes:
    axes, curve = axes_in(target, 8, 3.4, margins=True), result.curve
    early = [update.row for update in result.updates or () if update.warm_up]
    if result.updates is not None:
        rows = [update.row for update in result.updates if not update.warm_up]
        style: dict[str, Any] = {"transform": axes.get_xaxis_transform(), "label": "update"}
        if early:
            axes.axvspan(result.first_row, early[-1], color=LINE, alpha=0.35, lw=0)
        axes.vlines(rows, 0, 1 if len(rows) <= 60 else 0.04, LINE, lw=0.8, **style)
        served = f"served ({percent(result.served_error, 1)})"
        axes.plot(curve.rows, curve.served, color=SERVED, label=served)
    candidate = f"candidate ({percent(result.candidate_error, 1)})"
    axes.plot(curve.rows, curve.candidate, color=LIT, label=candidate)
    axes.set(
        xlabel="row (the warm-up is shaded)" if early else "row",
        ylabel=f"error over {curve.span:,} rows",
        ylim=(0, None),
    )
    baseline = f"Repeating the last label: {percent(result.repeat_error, 1)}"
    axes.set_title(baseline, loc="right", size=9, color=FAINT)
    axes.yaxis.set_major_formatter(PercentFormatter(1, 0 if axes.get_ylim()[1] > 0.2 else None))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(
        loc="lower left", bbox_to_anchor=(0, 1), ncols=3, frameon=False, fontsize=9, borderaxespad=0
    )
    return axes


def update(result: Update, target: Any) -> Axes:
    if result.models and result.models.map:
        return _maps(result.sentence, result.models, result.edits, target)
    bars = {
        f"{region.name}: {region.rows:,} rows": region.rows / result.recent
        for region in result.regions
    }
    return _bars(result.sentence, bars or {"of the recent rows changed": result.difference}, target)


def difference(result: Difference, target: Any) -> Axes:
    if result.map:
        return _maps(result.sentence, result, (), target)
    return _bars(result.sentence, result.shares, target)


def _maps(title: str, models: Difference, edits: Sequence[Any], target: Any) -> Axes:
    assert models.map
    panels, legend = map_pictures(models.map, edits)
    width, across, legend = 3 * PANEL + 2 * GAP, 6, legend[:MOST_ENTRIES]
    lines = 2 + int(np.ceil(len(legend) / across))
    canvas = titled(target, title, width, PANEL + lines * LINE_HEIGHT + 0.1)
    for n, panel in enumerate(panels):
        x, y = EDGE + n * (PANEL + GAP), TOP + LINE_HEIGHT
        canvas.write(Box(x, TOP, PANEL, LINE_HEIGHT), [panel.title], weight="bold")
        canvas.axes.imshow(
            panel.image.convert("RGB"), extent=(x, x + PANEL, y + PANEL, y), zorder=3
        )
    y = TOP + LINE_HEIGHT + PANEL + 0.08
    marks = " A + is an added case that matters, an x a removed one."
    note = models.map.caption + marks * bool(edits)
    canvas.write(Box(EDGE, y, width, LINE_HEIGHT), [note], 0.85, False, color=FAINT)
    for n, (name, colour) in enumerate(legend):
        x, line = EDGE + n % across * ENTRY, y + (1 + n // across) * LINE_HEIGHT
        canvas.bar(Box(x, line + 0.01, 0.12, 0.12), colour)
        canvas.write(Box(x + 0.17, line, ENTRY - 0.2, LINE_HEIGHT), [str(name)], fold=False)
    return canvas.axes


def _bars(title: str, shares: dict[str, float], target: Any) -> Axes:
    shown, longest = list(shares.items())[:MOST_BARS], max(shares.values(), default=0) or 1
    canvas = titled(target, title, 7, len(shown) * 0.3)
    for n, (name, share) in enumerate(shown):
        y = TOP + n * 0.3
        canvas.bar(Box(EDGE, y, 2.5 * share / longest, 0.18), LIT)
        text = f"{percent(share, 1)}  {name}"
        canvas.write(Box(EDGE + 2.6, y + 0.02, 4.4, LINE_HEIGHT), [text], fold=False)
    return canvas.axes
