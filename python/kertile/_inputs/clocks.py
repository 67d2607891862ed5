"""Times as the seconds that a column's own clock shows, so that cycles follow daylight saving."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
from numpy.typing import ArrayLike

from kertile._parameters import warn
from kertile._types import Array, Rows

_DAYLIGHT_SAVING = 3600.0
_CALENDAR = -6.2e10, 2.5e11  # Within the years 1 to 9999, whose ends databases use for "never".


def _seconds(moments: ArrayLike) -> Array:
    """Count from 1970 on the same clock. A missing time is NaN."""
    return (np.asarray(moments, "datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "s")


@dataclass(frozen=True)
class Times:
    wall: Array  # The seconds on each time's own clock,
    offsets: Array  # and how far that is ahead of UTC, or NaN if it does not say.
    zone: str | None  # The name that they all give their zone, if any.

    def __len__(self) -> int:
        return len(self.wall)


def naive_times(moments: ArrayLike) -> Times:
    wall = _seconds(moments)
    return Times(wall, np.full(len(wall), np.nan), None)


def read_times(moments: list[datetime | None], rows: Rows) -> Times:
    """Return the times at the places `rows` among `moments`."""
    wall = _seconds(np.array([at and at.replace(tzinfo=None) for at in moments]))
    shifts = (at.utcoffset() if at else None for at in moments)
    offsets = np.array([np.nan if shift is None else shift.total_seconds() for shift in shifts])
    zones = {str(at.tzinfo) for at in moments if at}
    return Times(wall[rows], offsets[rows], zones.pop() if len(zones) == 1 else None)


def is_zone_name(zone: str) -> bool:
    """Is it in the time zone database? A bare offset is not."""
    try:
        ZoneInfo(zone)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return False
    return True


def _offsets_in(zone: str, instants: Array) -> Array:
    place, epoch = ZoneInfo(zone), datetime(1970, 1, 1, tzinfo=UTC)
    if (fixed := place.utcoffset(None)) is not None:
        return np.full(len(instants), fixed.total_seconds())
    minutes, rows = np.unique(np.nan_to_num(instants).clip(*_CALENDAR) // 60, return_inverse=True)
    local = ((epoch + timedelta(minutes=minute)).astimezone(place) for minute in minutes.tolist())
    return np.array([(at.utcoffset() or timedelta()).total_seconds() for at in local])[rows]


def zoned_times(in_utc: ArrayLike, zone: str) -> Times:
    instants = _seconds(in_utc)
    offsets = np.where(np.isnan(instants), np.nan, _offsets_in(zone, instants))
    return Times(instants + offsets, offsets, zone)


@dataclass(frozen=True)
class Clock:
    """The clock of the fit's times. One without a zone is read as a time on this clock."""

    zone: str | None
    offsets: tuple[float, float] | None  # The least and the most, if the times said.

    def read(self, times: Times, name: object) -> Array:
        zoned = ~np.isnan(times.offsets)
        if not zoned.any() or (self.zone and times.zone == self.zone):
            return times.wall
        wall, given = times.wall.copy(), times.offsets[zoned]
        wall[zoned] += self._own_offsets(wall[zoned] - given, given, name) - given
        return wall

    def _own_offsets(self, instants: Array, given: Array, name: object) -> Array:
        if self.zone:
            return _offsets_in(self.zone, instants)
        low, high = self.offsets or (0.0, 0.0)
        own = np.clip(given, low, high)
        if self.offsets is None and given.any():
            warn(
                f"Column {name!r} of X has times with a zone, but had none in training, so those "
                "are taken to have been UTC. If they were local times, drop the zone here too."
            )
        elif low < high and np.any(own != given):
            warn(
                f"Column {name!r} of X has another offset from UTC than any in training. Offsets "
                "do not say when clocks change, so these times may be read an hour off. Give "
                "local times, or fit on a column with a named time zone."
            )
        elif low == high != 0:  # Training may have ended before the clocks changed.
            return np.where((np.abs(given - low) <= _DAYLIGHT_SAVING) & (given != 0), given, own)
        return own


UTC_CLOCK = Clock(None, (0.0, 0.0))


def fit_clock(times: Times) -> Clock:
    offsets = times.offsets[~np.isnan(times.offsets)]
    if not len(offsets):
        return Clock(None, None)
    zone = times.zone if times.zone and is_zone_name(times.zone) else None
    return Clock(zone, (float(offsets.min()), float(offsets.max())))
