import sys

import numpy as np
import pytest
import trimesh

from pdec.errors import InputError
from tests.support.geometry import BOUNDARY, coordinate, domain, face, measure, region

PART = {"kind": "mesh", "path": "part.stl"}


@pytest.mark.parametrize("size", [1, 1e-8])
def test_a_ring_matches_its_mesh(size, tmp_path):
    ring = trimesh.creation.torus(0.6, 0.3, 24, 12)
    ring.copy().apply_scale(size).export(tmp_path / "part.stl")
    solid = domain([coordinate(-size, size)] * 3, PART, tmp_path)
    assert measure(region(solid)) / size**3 == pytest.approx(ring.volume, rel=2e-3)
    assert measure(region(solid, BOUNDARY)) / size**2 == pytest.approx(ring.area, rel=1e-4)
    points, normals, _ = region(solid, BOUNDARY).sample(300, np.random.default_rng(0))
    core = 0.6 * size * points * [1, 1, 0] / np.linalg.norm(points[:, :2], axis=1, keepdims=True)
    assert ((points - core) * normals).sum(axis=1) / size == pytest.approx(0.29, abs=0.015)
    assert solid.contains(points).all() and not solid.contains(points + 1e-5 * size * normals).any()


@pytest.mark.parametrize("file_type", ["stl", "stl_ascii"])
def test_faces_of_a_part_lie_where_they_were_drawn(file_type, tmp_path):
    trimesh.creation.box(bounds=[[0, 0, 0], [0.1, 0.3, 0.7]]).export(tmp_path / "part.stl", file_type)
    solid = domain([coordinate(0, 0.1), coordinate(0, 0.3), coordinate(0, 1)], PART, tmp_path)
    assert measure(region(solid, BOUNDARY), level=0) == pytest.approx(0.62)
    assert measure(region(solid, face(2, 0.7)), level=0) == pytest.approx(0.03)
    assert solid.contains(np.array([[0.1, 0.3, 0.7], [0.05, 0.15, 0.35]])).all()


def open_box():
    box = trimesh.creation.box()
    return trimesh.Trimesh(box.vertices, box.faces[1:]).export(file_type="stl")


@pytest.mark.parametrize(
    ("content", "words"),
    [(None, "does not exist"), (b"\xff\x00 not a mesh", "cannot be read|no usable"), (open_box(), "not watertight")],
    ids=["absent", "garbled", "open"],
)
def test_a_bad_file_is_refused_at_the_domain(content, words, tmp_path):
    if content:
        (tmp_path / "part.stl").write_bytes(content)
    with pytest.raises(InputError, match=f"spec.pde:2:1: .*({words})"):
        domain(3, PART, tmp_path)


def test_the_missing_library_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "trimesh", None)
    with pytest.raises(InputError, match="pip install trimesh"):
        domain(3, PART)
