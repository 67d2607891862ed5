"""What one cell of a table means, whether it is text or an object of Python, NumPy or pandas."""

import re
from datetime import date, datetime, time, timedelta
from numbers import Complex, Integral, Real
from typing import Any

import numpy as np

# Times of day and durations are seconds. A string is text that means nothing else.
Value = bool | int | float | datetime | str | None

# What pandas.read_csv takes for a gap, in lower case, and how pandas prints a missing time.
_GAPS = {"", "na", "n/a", "nan", "-nan", "nat", "null", "none", "<na>", "#n/a", "#na"}
_WORDS: dict[str, Value] = {"true": True, "false": False} | dict.fromkeys(_GAPS)

_INTEGER = re.compile(r"[+-]?\d{1,100}")
_DECIMAL = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)", re.IGNORECASE)
_DURATION = re.compile(
    r"(?:(-?\d{1,9}) days?,? ?\+?)?(?:(\d{1,9}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?)?"
)
_QUARTER = re.compile(r"(\d{4})-?Q([1-4])")
_YEAR_FIRST = re.compile(r"(\d{4})(?:([-/])(\d\d)|([-/.])(\d\d?)\4(\d\d?)([T ].*)?)")
_CODE = re.compile(r"\s*(0\d+|\d{16,100})\s*")

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_LOCAL_DATE = re.compile(
    r"\s*([a-z]{3,9},? )?"
    r"(\d\d?([-/.])\d\d?\3\d{4}|\d\d?/\d\d?/\d\d|[0-3]\d([-.])[0-3]\d\4\d\d"
    rf"|\d\d?[-/. ]*{_MONTH}[-/, ]*\d\d(\d\d)?|{_MONTH}[-/ ]\d\d?(st|nd|rd|th)?[-/, ]+\d{{4}})"
    r"([T, ].*)?",
    re.IGNORECASE,
)
_LOCAL_NUMBER = re.compile(
    r"\s*[-+−($€£¥]{0,3} ?(\d{1,3}([,.'’\s]\d{2,3})*|\d+)([,.]\d+)?\s?[-%$€£¥)]?\s*"
    rf"|{_MONTH}[-/ ]\d\d(\d\d)?|\d\d?[-/.]\d{{4}}|\d\d?:\d\d(:\d\d)? ?[ap]m",
    re.IGNORECASE,
)


def is_missing(cell: Any) -> bool:
    """None, NaN and NaT, and pandas's NA, whose comparisons give NA again."""
    same = cell == cell
    return cell is None or not (same is True or same is np.True_)


def is_code(cell: object) -> bool:
    """Are these digits that a number would spoil, by a leading zero or by their count?"""
    return isinstance(cell, str) and bool(_CODE.fullmatch(cell))


def is_local_date(text: str) -> bool:
    """Is it a day in a spelling that differs between countries, such as 03/04/2020?"""
    return bool(_LOCAL_DATE.fullmatch(text))


def is_local_number(text: str) -> bool:
    """Is it an amount, a month or an hour in such a spelling, as are 1,234 and Mar-20?"""
    return bool(_LOCAL_NUMBER.fullmatch(text))


def is_placeholder(text: str) -> bool:
    """Is it only signs, such as "?" or "--"?"""
    return not any(map(str.isalnum, text))


def _as_iso(text: str) -> str:
    """Spell a date that starts with its year as ISO 8601 spells a day."""
    if found := _QUARTER.fullmatch(text):
        return f"{found[1]}-{3 * int(found[2]) - 2:02}-01"
    if found := _YEAR_FIRST.fullmatch(text):
        day = f"{found[1]}-{int(found[3] or found[5]):02}-{int(found[6] or 1):02}"
        return day + re.sub(r" ?UTC$", "Z", found[7] or "")
    return text if text[4:6] == "-W" else ""


def _parse(text: str) -> Value:
    bare = text.strip()
    if bare.lower() in _WORDS:
        return _WORDS[bare.lower()]
    if _INTEGER.fullmatch(bare):
        return int(bare)
    if _DECIMAL.fullmatch(bare):
        return float(bare)
    if found := _DURATION.fullmatch(bare):
        days, hours, minutes, seconds = map(float, found.groups("0"))
        return ((days * 24 + hours) * 60 + minutes) * 60 + seconds
    try:
        return datetime.fromisoformat(_as_iso(bare))
    except ValueError:
        return text


def read_value(cell: Any) -> Value:
    """Equal values are equal results, whatever their types: True, 1, 1.0 and "1.0" are one."""
    if isinstance(cell, str | bytes):
        return _parse(str(cell) if isinstance(cell, str) else cell.decode(errors="replace"))
    if is_missing(cell):
        return None
    if isinstance(cell, np.datetime64):
        return cell.astype("datetime64[us]").item()
    if isinstance(cell, np.timedelta64):
        return float(cell / np.timedelta64(1, "s"))
    if isinstance(cell, timedelta):
        return cell / timedelta(seconds=1)
    if isinstance(cell, time):
        return _parse(cell.replace(tzinfo=None).isoformat())
    cell = getattr(cell, "start_time", cell)  # Of a period.
    if isinstance(cell, date):
        return cell if isinstance(cell, datetime) else datetime.combine(cell, time())
    if isinstance(cell, bool | np.bool_):
        return bool(cell)
    if isinstance(cell, Integral):
        return int(cell)
    if isinstance(cell, Complex) and not isinstance(cell, Real):
        raise ValueError(f"Complex data not supported, and X holds {cell!r}.")
    return float(cell) if hasattr(cell, "__float__") else str(cell)
