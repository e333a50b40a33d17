import numpy as np
import pytest

from pdec.errors import InputError
from pdec.tables import read_table


@pytest.fixture
def read(tmp_path):
    def read(**arrays):
        np.savez_compressed(tmp_path / "table.npz", **arrays)
        table = read_table(tmp_path / "table.npz", ["x", "t", "u"])
        return [table.column(name).tolist() for name in "xtu"]

    return read


def test_arrays_are_columns_and_a_single_number_fills_one(read):
    assert read(X=[[1], [2]], t=0.5, u=[3.0, 4.0], note=["unused"] * 5) == [[1, 2], [0.5, 0.5], [3, 4]]


@pytest.mark.parametrize("transpose", [False, True])
def test_values_on_a_grid_are_paired_with_its_axes(read, transpose):
    grid = np.outer([1, 10], [1, 2, 3])
    x, t, u = read(x=[1, 2, 3], t=[1, 10], u=grid.T if transpose else grid)
    assert len(u) == 6
    np.testing.assert_array_equal(u, np.multiply(x, t))


@pytest.mark.parametrize(
    "u, words",
    [
        (np.eye(2), "no single axis"),
        ([1, 2, 3], "no single axis"),
        ([1j, 2], "not real numbers"),
        ([1, np.inf], "table.npz:2:1: .*infinite"),
        (np.array([1, None]), "cannot read"),
        (np.broadcast_to(np.int8(0), 10**7), "too large"),
    ],
)
def test_arrays_that_make_no_table_are_refused(read, u, words):
    with pytest.raises(InputError, match=words):
        read(x=[1, 2], t=[3, 4], u=u)


def test_an_archive_without_a_wanted_array_says_what_it_has(read):
    with pytest.raises(InputError, match="it has 'arr_0'"):
        read(arr_0=[1])


def test_another_kind_of_file_is_refused(tmp_path):
    (tmp_path / "table.npz").write_text("x,u\n1,2\n")
    with pytest.raises(InputError, match="as NumPy arrays"):
        read_table(tmp_path / "table.npz", ["x"])
