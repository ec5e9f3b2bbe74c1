import numpy as np
from scipy.stats import kurtosis

from polarsky.dust.rescaled import with_filaments
from polarsky.sphere.harmonics import degrees, healpix_grid, random_alm, spectrum, synthesize


def test_filaments_keep_the_large_scales_and_carry_their_power_on(rng):
    smooth = random_alm(3 * (np.arange(144) + 2.0) ** -2.8, rng)
    grown, ell = with_filaments(smooth, rng), degrees(143)
    assert spectrum(grown - smooth)[2:20].sum() < 0.01 * spectrum(smooth)[2:20].sum()
    assert 0.3 < spectrum(grown)[45:60].sum() / spectrum(smooth)[45:60].sum() < 3
    before, after = (kurtosis(synthesize(alm * (ell > 44), healpix_grid(64))) for alm in (smooth, grown))
    assert after > before + 0.2
