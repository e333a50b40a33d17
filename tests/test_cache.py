import pytest

from pdec import cache


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_FOLDER", tmp_path / "cache")
    return tmp_path / "cache"


def test_a_result_is_built_again_only_for_other_inputs():
    assert cache.cached("tables", "one", lambda: b"first") == b"first"
    assert cache.cached("tables", "one", lambda: b"second") == b"first"
    assert cache.cached("tables", "on", lambda: b"third") == b"third"


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-5], lambda data: data[:20] + data[21:]])
def test_a_damaged_file_is_replaced(damage, folder):
    cache.cached("tables", "one", lambda: b"first")
    (path,) = folder.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert cache.cached("tables", "one", lambda: b"second") == b"second"
    assert cache.cached("tables", "one", lambda: b"third") == b"second"


def test_a_folder_that_cannot_be_written_is_done_without(folder):
    folder.touch()
    assert cache.cached("tables", "one", lambda: b"first") == b"first"
    assert cache.cached("tables", "one", lambda: b"second") == b"second"
