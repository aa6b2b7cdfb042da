"""Reading dates, times and durations as seconds, and writing seconds as such again.

A field reaches a tree as text, whatever type it had in its data frame or file. Only forms with one
possible reading are read: ISO 8601, and what Python and pandas print. 01/02/2024 is not among them.
"""

from datetime import datetime, timedelta
from typing import Literal, TypeAlias

import polars as pl

# A time of day is read as a duration: that since midnight.
TimeKind: TypeAlias = Literal["date", "duration"]

_SECONDS_IN = {"weeks": 604_800, "days": 86_400, "hours": 3600, "minutes": 60, "seconds": 1}
_AMOUNT = r"\d+(?:\.\d+)?"
_CLOCK = rf"(?<hours>\d+):(?<minutes>[0-5]\d)(?::(?<seconds>{_AMOUNT}))?"
_ZONE = r"(?: ?(?:Z|UTC|(?<zone_sign>[+-])(?<zone_hours>\d\d):?(?<zone_minutes>\d\d)?))?"
# 2024-02, 2024-02-01, 2024-02-01 09:30, 2024-02-01T09:30:00.5+01:00
_DATE = rf"^(?<month>\d{{4}}-\d\d)(?:-(?<day>\d\d)(?:[T ]{_CLOCK}{_ZONE})?)?$"
# 09:30, 09:30:00Z, "1 day, 9:30:00", "-2 days +09:30:00", "3 days". The sign is the days' alone.
_PRINTED_DURATION = rf"^(?:(?<days>-?\d+) days?,? ?\+?)?(?:{_CLOCK}{_ZONE})?$"
# P2W, PT90S, -P1DT9H30M. Months and years have no fixed length, and are not read.
_ISO_DURATION = (
    rf"^(?<sign>-)?P(?:(?<weeks>{_AMOUNT})W)?(?:(?<days>-?{_AMOUNT})D)?"
    rf"(?:T(?:(?<hours>{_AMOUNT})H)?(?:(?<minutes>{_AMOUNT})M)?(?:(?<seconds>{_AMOUNT})S)?)?$"
)


def as_seconds(text: pl.Series, kind: TimeKind) -> pl.Series:
    """Null where a text is not of that kind. Dates count from 1970, in UTC if they name no zone."""
    if kind == "date":
        parts = text.str.extract_groups(_DATE).struct.unnest()
        day = pl.concat_str("month", pl.col("day").fill_null("01"), separator="-")
        midnight = day.str.to_date("%Y-%m-%d", strict=False).dt.epoch("s")
        return parts.select(midnight + _length(parts).fill_null(0) - _utc_offset()).to_series()
    printed = text.str.extract_groups(_PRINTED_DURATION).struct.unnest()
    iso = text.str.extract_groups(_ISO_DURATION).struct.unnest()
    from_printed = printed.select(_length(printed) - _utc_offset()).to_series()
    return from_printed.fill_null(iso.select(_sign("sign") * _length(iso)).to_series())


def written_time(seconds: float, kind: TimeKind) -> str:
    """The inverse of `as_seconds`. A date at midnight is written without its time."""
    span = timedelta(seconds=seconds)
    if kind == "duration":
        return str(span)
    return str(datetime(1970, 1, 1) + span).removesuffix(" 00:00:00")


def _length(parts: pl.DataFrame) -> pl.Expr:
    """The seconds in whichever of weeks, days, hours and so on were found; null if none was."""
    units = [unit for unit in _SECONDS_IN if unit in parts.columns]
    total = pl.sum_horizontal(
        pl.col(unit).cast(pl.Float64, strict=False) * _SECONDS_IN[unit] for unit in units
    )
    return pl.when(pl.any_horizontal(pl.col(units).is_not_null())).then(total)


def _utc_offset() -> pl.Expr:
    hours, minutes = (
        pl.col(f"zone_{unit}").cast(pl.Float64, strict=False).fill_null(0)
        for unit in ("hours", "minutes")
    )
    return _sign("zone_sign") * (3600 * hours + 60 * minutes)


def _sign(part: str) -> pl.Expr:
    return pl.when(pl.col(part) == "-").then(-1).otherwise(1)
