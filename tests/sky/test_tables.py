import healpy as hp
import numpy as np
import pytest

from polarsky import InputError
from polarsky.sky.tables import read_table


@pytest.mark.parametrize(
    "text",
    [
        "90.5 0.25\n100 1\n",
        "# GHz  response\n  90.5\t2.5e-1\n\n  100.0\t1.0  # the peak\n",
        "\ufeffBandpass of array 2\r\nfrequency,response\r\n90.5,0.25\r\n100,1\r\n,\r\n",
        "GHz;response\n90,5;0,25\n100;1\n",
        '"GHz","response"\n"90,5","0,25"\n"100","1"\n',
        "Band 150\n90.5 0.25\n100 1\n",
        "90,5 0,25\n100 1\n",
        "90.5, 2.5D-01,\n100., 1.,\n",
    ],
)
def test_a_table_is_read_as_people_save_it(tmp_path, text):
    (tmp_path / "table.csv").write_text(text, encoding="utf-8", newline="")
    assert read_table(tmp_path / "table.csv").tolist() == [[90.5, 100], [0.25, 1]]


@pytest.mark.parametrize("row", ["95 n/a", "95", "95 0.5 3", "95 nan"])
def test_a_row_unlike_the_others_is_named(tmp_path, row):
    (tmp_path / "table.txt").write_text(f"90 0.25\n{row}\n100 1\n")
    with pytest.raises(InputError, match=f"line 2, '{row}'"):
        read_table(tmp_path / "table.txt")


@pytest.mark.parametrize("row", ["n/a,0.25", "#REF!,0.25", "90,"])
def test_a_spoilt_first_row_is_not_taken_for_a_header(tmp_path, row):
    (tmp_path / "table.csv").write_text(f"GHz,response\n{row}\n95,0.5\n100,1\n")
    with pytest.raises(InputError, match=r"line [23]"):
        read_table(tmp_path / "table.csv")


def test_a_beam_that_healpy_wrote_gives_its_b_modes(tmp_path):
    beams = hp.gauss_beam(0.01, 200, pol=True).T[:3]
    hp.write_cl(tmp_path / "beam.fits", beams)
    assert np.allclose(read_table(tmp_path / "beam.fits"), beams[2])
