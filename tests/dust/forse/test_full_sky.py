import healpy as hp
import numpy as np
import pytest

from polarsky import InputError, grow_dust, grow_dust_patch, read_map
from polarsky.cli.main import main
from polarsky.dust.coarse import read_coarse
from polarsky.dust.forse.cascade import cut_large_scales
from polarsky.dust.forse.model import load_forse
from polarsky.dust.forse.patches import PIXEL, sky_tiles
from polarsky.dust.spectra import DustSpectra
from polarsky.sphere.harmonics import analyze, gaussian_beam, healpix_grid, scale, spectrum
from polarsky.workflows.dust_sources import coarse_source

SOURCE = coarse_source("galaxy", None, 2)


def modes(sky, lmax, mask=1):
    qu = np.array([sky["Q"], sky["U"]]) * mask
    return scale(analyze(qu, healpix_grid(sky.nside), lmax, spin=2), 1 / gaussian_beam(sky.fwhm_arcmin, lmax))


@pytest.fixture(scope="module", params=[False, True], ids=["stochastic", "deterministic"])
def grown(request, tmp_path_factory):
    path, options = tmp_path_factory.mktemp("forse") / "dust.fits", ["--deterministic"] * request.param
    options += ["--method", "forse", "--fwhm", "12", "--nside", "512", "--seed", "2"]
    assert main(["dust", "galaxy", *options, "-o", str(path)]) == 0
    return read_map(path, "iQU")


def test_the_large_scales_are_the_inputs(grown):
    assert list(grown.fields) == ["Q", "U"]
    assert np.linalg.norm(modes(grown, 70) - modes(SOURCE, 70)) < 0.01 * np.linalg.norm(modes(SOURCE, 70))


def test_the_spectra_continue_the_power_law_with_twice_as_much_e_as_b(grown):
    height = np.abs(hp.pix2vec(512, np.arange(12 * 512**2))[2])
    mask = np.sin(np.pi / 2 * np.clip((height - 0.35) / 0.25, 0, 1)).astype(np.float32) ** 2
    ee, bb = np.add.reduceat(spectrum(modes(grown, 1000, mask)) * np.arange(1001) ** 2.42, [35, 80, 150, 300, 600], 1)
    total = (ee + bb) / np.diff([35, 80, 150, 300, 600, 1001])
    assert np.all((total / total[0] > 0.65) & (total / total[0] < 1.5))
    assert ee[-1] / bb[-1] == pytest.approx(2, abs=0.25)


def test_the_step_to_3_arcmin_continues_the_step_to_12():
    patch = cut_large_scales(read_coarse(SOURCE, DustSpectra()), sky_tiles()[40:41])[0]["Q"]
    first, second = (load_forse(None).generator(True, beam, "Q") for beam in (12, 3))
    at_12, again, other = (patch.to_12(first, np.random.default_rng(seed)) for seed in (1, 1, 2))
    assert np.array_equal(at_12, again)
    assert np.corrcoef(at_12.ravel(), other.ravel())[0, 1] < 0.5

    def level(image, fwhm, low, high):
        ell = np.hypot(*np.meshgrid(*[2 * np.pi * np.fft.fftfreq(len(image), PIXEL * 320 / len(image))] * 2))
        power = np.abs(np.fft.fft2(image * np.outer(*[np.hanning(len(image))] * 2), norm="forward")) ** 2
        band = (ell > low) & (ell < high)
        return np.mean(power[band] * ell[band] ** 2.42 / gaussian_beam(fwhm, high)[ell[band].astype(int)] ** 2)

    at_3 = patch.to_3(at_12, second, np.random.default_rng(3))
    for band in ((400, 900), (900, 1800), (1800, 3600)):
        assert level(at_3, 3, *band) == pytest.approx(level(at_12, 12, 400, 900), rel=0.3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: grow_dust(SOURCE, 20, method="forse"), "12 or 3"),
        (lambda: grow_dust(SOURCE, 12, nside=512, method="forse", input_fwhm_arcmin=120), "starts from 80"),
        (lambda: grow_dust(SOURCE, 12, deterministic=True), "no deterministic model"),
        (lambda: grow_dust_patch(SOURCE, 12, 0, 0, 5, method="forse"), "only full skies"),
    ],
)
def test_what_the_paper_does_not_do_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()
