import pytest

from polarsky import Band, InputError
from polarsky.sky.instrument_files import load_instrument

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
        ("= 4", "= 4\nbandwith_ghz = 20", "did you mean bandwidth_ghz"),
        ("= 4", "= 4\nbandwidth_ghz = 0.25", "looks like a fraction"),
        ("= 4", "= 4\nknee_ell = 30", "both knee_ell and knee_slope"),
        ("= 4", "= 4\nbeam = 30", "give the path of a file"),
        ("= 4", '= 4\nbandpass = "gone.txt"', "bandpass: .*gone.txt: no such file"),
        ("= 4", '= 4\nname = "../x"', "letters, digits"),
        ("= 2.5", "= 2,5", "not valid TOML"),
    ],
)
def test_a_mistake_is_named(tmp_path, old, new, message):
    (tmp_path / "a.toml").write_text(TWO_BANDS.replace(old, new))
    with pytest.raises(InputError, match=rf"a\.toml: .*{message}"):
        load_instrument(tmp_path / "a.toml")


def test_tables_are_found_beside_the_file(tmp_path):
    (tmp_path / "beam.txt").write_text("\n".join(f"{ell} {1 - ell / 1000}" for ell in range(0, 300, 10)))
    (tmp_path / "a.toml").write_text(TWO_BANDS.replace("fwhm_arcmin = 30", 'beam = "beam.txt"'))
    assert load_instrument(tmp_path / "a.toml").beams(200)[0, [100, 200]] == pytest.approx([0.9, 0.8])


def test_arrays_at_one_frequency_get_names(tmp_path):
    (tmp_path / "a.toml").write_text(TWO_BANDS.replace("= 90", "= 150"))
    assert [band.label for band in load_instrument(tmp_path / "a.toml").bands] == [
        "band_150GHz_array1",
        "band_150GHz_array2",
    ]


def test_a_preset_lends_some_of_its_bands():
    assert load_instrument("planck:353,100,143").frequencies_ghz.tolist() == [100, 143, 353]
    with pytest.raises(InputError, match="no band at 150 GHz"):
        load_instrument("planck:150")


def test_an_unknown_name_lists_the_presets():
    with pytest.raises(InputError, match="litebird, litebird-8"):
        load_instrument("lightbird")
