import numpy as np
import pytest
from astropy import units

from polarsky import InputError, SkyMap, clean
from polarsky.sphere.maps import without_data


def test_quantities_and_masked_arrays_keep_what_they_know():
    sky = SkyMap({"t": np.ones(12) * units.MJy / units.sr, "q": np.ma.masked_less(np.arange(12), 3)})
    assert (sky.unit, type(sky["I"])) == ("MJy / sr", np.ndarray)
    assert without_data(sky["Q"]).sum() == 3


@pytest.mark.parametrize(
    ("fields", "options", "message"),
    [
        ({"Q": np.ones(13)}, {}, "12 Nside"),
        ({"Q": np.ones(12), "U": np.ones(48)}, {}, "12 Nside"),
        ({"Q": np.ones(108)}, {"nested": True}, "power of 2"),
        ({"Q": np.ones(12)}, {"frame": "G"}, "give galactic"),
        ({"Q": np.ones(12) * units.K}, {"unit": "uK_CMB"}, "K and uK_CMB"),
    ],
)
def test_an_impossible_map_is_refused(fields, options, message):
    with pytest.raises(InputError, match=message):
        SkyMap(fields, **options)


def test_a_bare_array_is_no_map():
    with pytest.raises(InputError, match=r"wrap it in polarsky\.SkyMap"):
        clean([np.ones((2, 12))], "litebird")
