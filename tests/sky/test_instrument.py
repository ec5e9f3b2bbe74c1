import pytest

from polarsky import Band, InputError
from polarsky.sky.instrument import load_instrument

TWO_BANDS = """name = "mine"
[[bands]]
frequency_ghz = 150
fwhm_arcmin = 0
depth_uk_arcmin = 2.5
[[bands]]
frequency_ghz = 90
fwhm_arcmin = 30
depth_uk_arcmin = 4
"""


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_a_file_gives_bands_in_order_of_frequency(tmp_path, encoding, newline):
    (tmp_path / "a.toml").write_text(TWO_BANDS, encoding, newline=newline)
    assert load_instrument(tmp_path / "a.toml").bands == (Band(90, 30, 4), Band(150, 0, 2.5))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("fwhm_arcmin = 30", "fwhm = 30", "band 2: unknown key 'fwhm'; did you mean fwhm_arcmin"),
        ("depth_uk_arcmin = 4", "", "band 2: depth_uk_arcmin is missing"),
        ("= 90", "= 9e10", "frequency_ghz is 9"),
        ("= 90", '= "90"', "give a number"),
        ("= 90", "= 150", "two bands are at 150"),
        ("= 2.5", "= 2,5", "not valid TOML"),
    ],
)
def test_a_mistake_is_named(tmp_path, old, new, message):
    (tmp_path / "a.toml").write_text(TWO_BANDS.replace(old, new))
    with pytest.raises(InputError, match=rf"a\.toml: .*{message}"):
        load_instrument(tmp_path / "a.toml")


def test_an_unknown_name_lists_the_presets():
    with pytest.raises(InputError, match="litebird, litebird-8"):
        load_instrument("lightbird")
