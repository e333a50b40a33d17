import csv
import io

import numpy as np

from pdec.tables import read_table, write_table


def test_numbers_written_in_chunks_read_back_exactly(tmp_path):
    rng = np.random.default_rng(0)
    x, u = rng.normal(size=(2, 25_000)) * 10.0 ** rng.integers(-300, 300, 25_000)
    u[7] = np.nan
    path = tmp_path / "out.csv"
    write_table({"x": x[:10], "grad(u)[0, 1]": u[:10]}, path)
    write_table({"x": x[10:], "grad(u)[0, 1]": u[10:]}, path, header=False)
    table = read_table(path, ["x"])
    np.testing.assert_array_equal([table.column("x"), table.column("grad(u)[0, 1]")], [x, u])


def test_headings_stay_text():
    stream = io.StringIO()
    write_table(dict.fromkeys(['say "a,b"', "=1+1", "-u_x", "100%"], np.ones(1)), stream)
    header, row = csv.reader(io.StringIO(stream.getvalue()))
    assert (header, row) == (['say "a,b"', "'=1+1", "'-u_x", "100%"], ["1.0"] * 4)
