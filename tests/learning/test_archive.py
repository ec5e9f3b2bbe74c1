import numpy as np
import pytest

from polarsky import InputError
from polarsky.learning.archive import read_archive, write_archive


@pytest.fixture
def path(tmp_path):
    write_archive(tmp_path / "a", "weights", 2, {"x": np.arange(6.0).reshape(2, 3).T}, {"seed": 1}, overwrite=False)
    return tmp_path / "a"


def test_round_trip(path):
    arrays, about = read_archive(path, "weights", 2)
    assert arrays["x"].tolist() == [[0, 3], [1, 4], [2, 5]]
    assert about == {"seed": 1}


@pytest.mark.parametrize(
    ("kind", "version", "message"),
    [("a checkpoint", 2, "holds weights"), ("weights", 1, "upgrade"), ("weights", 3, "again")],
)
def test_another_kind_or_another_format_is_refused(path, kind, version, message):
    with pytest.raises(InputError, match=message):
        read_archive(path, kind, version)


def test_a_truncated_file_is_refused(path):
    path.write_bytes(path.read_bytes()[:-5])
    with pytest.raises(InputError, match="cannot be read"):
        read_archive(path, "weights", 2)
