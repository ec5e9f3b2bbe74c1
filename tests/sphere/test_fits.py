import gzip
import re
from dataclasses import replace

import healpy as hp
import numpy as np
import pytest
from astropy.io import fits
from hypothesis import given
from hypothesis import strategies as st

from polarsky import InputError, SkyMap, clean, read_map
from polarsky.sphere.fits import read_mask, write_map
from polarsky.sphere.masks import mask_values

IQU = np.random.default_rng(1).standard_normal((3, 12 * 16**2)).astype(np.float32)


def saved(path, maps=IQU, **options):
    hp.write_map(path, maps, **{"dtype": np.float32, "coord": "G", "column_units": "K_CMB", **options})
    return path


@given(st.booleans(), st.booleans(), st.booleans(), st.sampled_from([np.float32, np.float64]), st.booleans())
def test_every_layout_reads_as_the_same_map(tmp_path_factory, nested, iau, partial, dtype, with_i):
    maps = IQU * [[1], [1], [-1 if iau else 1]]
    path = saved(
        tmp_path_factory.mktemp("fits") / "carte é 1.fits",
        (hp.reorder(maps, r2n=True) if nested else maps)[0 if with_i else 1 :],
        nest=nested,
        partial=partial,
        dtype=dtype,
        extra_header=[("POLCCONV", "IAU")] * iau,
    )
    found = read_map(path).in_ring_order()
    assert np.array_equal([found["Q"], found["U"]], IQU[1:])
    assert (found.unit, found.frame, found.nside) == ("K_CMB", "galactic", 16)


def test_columns_are_found_by_name_among_others(tmp_path):
    path = saved(tmp_path / "map.fits", IQU[[2, 0, 1]], column_names=["u", "QQ_COV", "Stokes_Q"])
    assert np.array_equal(list(read_map(path).fields.values()), IQU[1:])


def test_either_byte_order_serves_in_memory(sky, results):
    maps = [replace(band, fields={name: band[name].astype(">f8") for name in "QU"}) for band in sky.maps]
    assert clean(maps, "litebird-8", method="nilc").r == results["nilc"].r


def test_gzip(tmp_path):
    (tmp_path / "map.fits.gz").write_bytes(gzip.compress(saved(tmp_path / "map.fits").read_bytes()))
    assert np.array_equal(read_map(tmp_path / "map.fits.gz")["Q"], IQU[1])


def test_healpy_reads_what_is_written(tmp_path):
    write_map(tmp_path / "map.fits", SkyMap({"Q": IQU[1], "U": IQU[2]}, "uK_CMB", "ecliptic", fwhm_arcmin=30.0))
    maps, header = hp.read_map(tmp_path / "map.fits", field=None, h=True)
    assert np.array_equal(maps, IQU[1:])
    assert {("COORDSYS", "E"), ("FWHM", 30.0), ("TUNIT2", "uK_CMB"), ("TTYPE1", "Q_STOKES")} <= set(header)


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
@pytest.mark.parametrize("share", [0, 0.01, 0.08, 0.5, 0.9])
def test_a_truncated_file_is_named(tmp_path, compress, share):
    content = compress(saved(tmp_path / "whole.fits").read_bytes())
    (tmp_path / "cut.fits").write_bytes(content[: int(share * len(content))])
    with pytest.raises(InputError, match=r"cut\.fits: .*truncated.*again"):
        read_map(tmp_path / "cut.fits")


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("ORDERING", "", "ORDERING is missing"),
        ("POLCCONV", "WMAP", "COSMO or IAU"),
        ("COORDSYS", "X", "G, C or E"),
        ("NSIDE", 32, "Nside 32 needs"),
        ("NSIDE", 8192, "4096 or less"),
        ("FREQ", "W band", "FREQ is 'W band'"),
        ("TUNIT3", "mK_CMB", "different units"),
        ("TTYPE2", "HITS", "column of Q"),
    ],
)
def test_a_header_that_cannot_be_trusted_is_refused(tmp_path, key, value, message):
    fits.setval(saved(tmp_path / "map.fits"), key, value=value, ext=1)
    with pytest.raises(InputError, match=rf"map\.fits: .*{re.escape(message)}"):
        read_map(tmp_path / "map.fits")


def test_wmaps_columns_unit_and_band_are_understood(tmp_path):
    names = ["TEMPERATURE", "Q_POLARISATION", "U_POLARISATION", "N_OBS"]
    path = saved(tmp_path / "wmap.fits", IQU[[0, 1, 2, 0]], column_names=names, extra_header=[("FREQ", "Ka-band")])
    assert (read_map(path).frequency_ghz, read_map(path)["U"].tolist()) == (33, IQU[2].tolist())


def test_a_mask_among_several_is_chosen_by_name(tmp_path):
    path = saved(tmp_path / "masks.fits", IQU[:2] > 0, column_names=["GAL060", "GAL070"])
    assert np.array_equal(read_mask(f"{path}:gal070")["MASK"], IQU[1] > 0)
    with pytest.raises(InputError, match=r"choose one, as in masks\.fits:GAL070"):
        read_mask(path)


def test_unseen_pixels_of_a_mask_are_masked(tmp_path):
    weights = np.where(IQU[0] > 0, 1, hp.UNSEEN)
    assert np.array_equal(mask_values(read_mask(saved(tmp_path / "mask.fits", weights))), IQU[0] > 0)
