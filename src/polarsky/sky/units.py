"""Units of brightness, as files spell them."""

import re

import numpy as np
from scipy import constants

from polarsky.errors import InputError
from polarsky.sky.emission import rayleigh_jeans_to_cmb
from polarsky.sphere.harmonics import Array

_TEMPERATURE = re.compile(r"(?P<prefix>|m|milli|u|µ|μ|mu|micro)k(elvin)?(?P<kind>|cmb|thermo(dynamic)?|rj|antenna)")
_MICRO_KELVINS = {"": 1e6, "m": 1e3, "milli": 1e3}
_FIX = "such as uK_CMB, K_CMB, mK_RJ or MJy/sr"


def microkelvin_per_unit(
    unit: str | None, fallback: str | None, ghz: Array | float, weights: Array | float = 1
) -> float:
    """The factor to uK_CMB from a map's own `unit`. The user's `fallback` completes it, and may not contradict it.

    `ghz` and `weights` are a `Band.passband`. Through one, each unit is that of a source that is constant in it.
    """
    own, given = _parse(unit), _parse(fallback)
    if fallback is not None and (given is None or given[1] is None):
        raise InputError(f"the unit given, {fallback!r}, is not a full one; give one {_FIX}")
    if own and given and (own[0] != given[0] or own[1] not in (None, given[1])):
        raise InputError(f"its unit is {unit!r}, but {fallback!r} was given; drop --unit, or correct the header")
    if (found := given or own) is None:
        problem = "has no unit" if unit is None else f"has the unknown unit {unit!r}"
        raise InputError(f"{problem}; pass --unit with one {_FIX}")
    size, kind = found
    if kind is None:
        raise InputError(f"its unit {unit!r} may be CMB or Rayleigh-Jeans; pass --unit {unit}_CMB or {unit}_RJ")
    if kind == "intensity":
        size *= float(np.sum(weights * 1e-14 * (constants.c / (1e9 * ghz)) ** 2 / (2 * constants.k)))
    return size if kind == "cmb" else size / float(np.sum(weights / rayleigh_jeans_to_cmb(ghz)))


def _parse(unit: str | None) -> tuple[float, str | None] | None:
    """A size in uK or MJy/sr, and the kind of unit if the text says."""
    text = re.sub(r"[\s_,(){}\[\]^$\\]", "", unit or "").lower()
    if text in ("mjy/sr", "mjysr-1", "jy/sr", "jysr-1"):
        return (1e-9 if "mJy" in str(unit) else 1.0 if text.startswith("m") else 1e-6), "intensity"
    if not (match := _TEMPERATURE.fullmatch(text)):
        return None
    kind = {"": None, "rj": "rayleigh-jeans", "antenna": "rayleigh-jeans"}.get(match["kind"], "cmb")
    return _MICRO_KELVINS.get(match["prefix"], 1.0), kind
