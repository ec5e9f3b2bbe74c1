import pytest

from polarsky import InputError
from polarsky.files import check_writable, staged


def test_a_failure_leaves_nothing(tmp_path):
    with pytest.raises(RuntimeError), staged(tmp_path / "new" / "out", overwrite=False) as scratch:
        (scratch / "a").write_text("half")
        raise RuntimeError
    assert list(tmp_path.iterdir()) == []


def test_one_file_in_the_way_stops_them_all(tmp_path):
    (tmp_path / "b").write_text("old")
    with pytest.raises(InputError, match="--overwrite"), staged(tmp_path, overwrite=False) as scratch:
        (scratch / "a").write_text("new")
        (scratch / "b").write_text("new")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"b": "old"}


def test_overwriting_spares_other_files(tmp_path):
    (tmp_path / "a").write_text("old")
    (tmp_path / "notes").write_text("mine")
    with staged(tmp_path, overwrite=True) as scratch:
        (scratch / "a").write_text("new")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "new", "notes": "mine"}


def test_a_file_cannot_be_a_folder(tmp_path):
    (tmp_path / "out").touch()
    with pytest.raises(InputError, match="folder is needed"):
        check_writable([tmp_path / "out" / "result.json"], overwrite=True)
