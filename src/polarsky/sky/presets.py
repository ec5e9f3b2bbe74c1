"""The instruments that have a name. Their bands are monochromatic."""

from polarsky.sky.band import Band
from polarsky.sky.instrument import Instrument

# LiteBIRD Collaboration, PTEP 2023, 042F01. A band that two arrays share has their joint depth
# and the beam of the deeper one.
_LITEBIRD = (
    Band(40, 70.5, 37.42),
    Band(50, 58.5, 33.46),
    Band(60, 51.1, 21.31),
    Band(68, 41.6, 16.87),
    Band(78, 36.9, 12.07),
    Band(89, 33.0, 11.30),
    Band(100, 37.8, 6.56),
    Band(119, 33.6, 4.58),
    Band(140, 30.8, 4.79),
    Band(166, 28.9, 5.57),
    Band(195, 28.0, 5.85),
    Band(235, 24.7, 10.79),
    Band(280, 22.5, 13.80),
    Band(337, 20.9, 21.95),
    Band(402, 17.9, 47.45),
)
_PUREPATH_GHZ = (40, 78, 100, 140, 195, 280, 337, 402)
# Simons Observatory Collaboration, JCAP 2019, 02, 056: the small telescopes' baseline depths on 10% of the
# sky, times root two for polarization, and the optimistic knees.
_SO_SAT = (
    Band(27, 91, 49.5, knee_ell=15, knee_slope=-2.4),
    Band(39, 63, 29.7, knee_ell=15, knee_slope=-2.4),
    Band(93, 30, 3.68, knee_ell=25, knee_slope=-2.5),
    Band(145, 17, 4.67, knee_ell=25, knee_slope=-3),
    Band(225, 11, 8.91, knee_ell=35, knee_slope=-3),
    Band(280, 9, 22.6, knee_ell=40, knee_slope=-3),
)
# Planck 2018 I, A&A 641, A1: the polarized bands, at their nominal frequencies.
_PLANCK = (
    Band(30, 32.29, 210),
    Band(44, 27.94, 240),
    Band(70, 13.08, 300),
    Band(100, 9.66, 117.6),
    Band(143, 7.22, 70.2),
    Band(217, 4.90, 105),
    Band(353, 4.92, 438.6),
)
PRESETS = {
    name: Instrument(name, bands)
    for name, bands in {
        "litebird": _LITEBIRD,
        "litebird-8": tuple(band for band in _LITEBIRD if band.frequency_ghz in _PUREPATH_GHZ),
        "so-sat": _SO_SAT,
        "planck": _PLANCK,
    }.items()
}
