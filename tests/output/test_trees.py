import json

import numpy as np
import pytest

from pdec.errors import InputError
from pdec.output.files import replacing
from pdec.output.trees import read_tree, strict_json, write_tree


def test_a_tree_survives_exactly(tmp_path):
    tree = {"file": [np.arange(3.0), {"z": np.array(1j)}], "big": 2**127 + 1, "far": -np.inf, "none": None, "x": 0.1}
    write_tree(tmp_path / "tree.npz", tree | {"scalar": np.float32(0.5)})
    np.testing.assert_equal(read_tree(tmp_path / "tree.npz"), tree | {"scalar": 0.5})


def test_strict_json_has_only_finite_numbers():
    text = strict_json({"a": [np.nan, np.float64(np.inf), 1.5], "b": np.bool_(True)})
    assert json.loads(text, parse_constant=pytest.fail) == {"a": [None, None, 1.5], "b": True}


def test_a_write_that_fails_leaves_the_file_as_it_was(tmp_path):
    (path := tmp_path / "values.csv").write_text("before")
    with pytest.raises(InputError, match="cannot write .*values.csv: No space"), replacing(path) as partial:
        partial.write_text("half")
        raise OSError(28, "No space left on device")
    assert path.read_text() == "before" and list(tmp_path.iterdir()) == [path]
