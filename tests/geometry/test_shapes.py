"""Random shapes against closed forms, and against tests of membership that are written here."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pytest
import torch
from matplotlib.path import Path

from pdec.errors import InputError
from tests.support.geometry import (
    BOUNDARY,
    BOX,
    ball,
    combine,
    coordinate,
    domain,
    face,
    measure,
    on,
    polygon,
    rect,
    region,
    without,
)

IMPLICIT = {"kind": "implicit", "level": "level"}


class Case(NamedTuple):
    dimension: int
    shape: dict
    inside: Callable
    volume: float
    surface: float
    level: Callable | None = None


def within(points, centre, radius):
    return np.linalg.norm(points - centre, axis=1) < radius


def in_box(points):
    return (abs(points) < 1).all(axis=1)


def plate_with_holes(rng):
    centres = np.array([[-0.5, -0.5], [0.5, -0.5], [0, 0.5]]) + rng.uniform(-0.1, 0.1, (3, 2))
    radii = np.array([0.35, 0.1, 1e-3]) * rng.uniform(0.5, 1, 3)

    def inside(p):
        return in_box(p) & ~np.any([within(p, *hole) for hole in zip(centres, radii, strict=True)], axis=0)

    return Case(2, without(*map(ball, centres, radii)), inside, 4 - np.pi * radii @ radii, 8 + 2 * np.pi * radii.sum())


def two_disks(rng):
    r, angle = rng.uniform(0.4, 0.6), rng.uniform(0, np.pi)
    centre = rng.uniform(0.1, 0.35) * np.array([np.cos(angle), np.sin(angle)])
    half = np.arccos(np.linalg.norm(centre) / r)  # of the angle that the overlap takes from each circle
    shape = combine("union", ball(centre, r), ball(-centre, r))
    area = r**2 * (2 * np.pi - 2 * half + np.sin(2 * half))
    return Case(2, shape, lambda p: within(p, centre, r) | within(p, -centre, r), area, 4 * r * (np.pi - half))


def star(rng):
    angles = (np.arange(9) + rng.uniform(0, 0.8, 9)) * 2 * np.pi / 9 * rng.choice([-1, 1])
    corners = rng.uniform(0.2, 1, 9) * np.exp(1j * angles)
    vertices, following = np.stack([corners.real, corners.imag], axis=1), np.roll(corners, 1)
    area = abs((corners * following.conj()).imag.sum()) / 2
    return Case(2, polygon(vertices), Path(vertices).contains_points, area, abs(corners - following).sum())


def notch(rng):
    a, b = rng.uniform(-0.8, 0.8, 2)
    shape = without(rect([a, b], [1, 1]))
    return Case(2, shape, lambda p: in_box(p) & (p < [a, b]).any(axis=1), 4 - (1 - a) * (1 - b), 8)


def wedge_on_a_face(rng):
    a = rng.uniform(-1, 1)
    vertices = [[-1, -1], [1, -1], [a, 1]]
    return Case(2, polygon(vertices), Path(vertices).contains_points, 2, 2 + np.hypot(1 + a, 2) + np.hypot(1 - a, 2))


def thin_ring(rng):
    r = 1 - rng.uniform(0.005, 0.02)
    shape = combine("difference", ball([0, 0], 1), ball([0, 0], r))
    return Case(2, shape, lambda p: within(p, 0, 1) & ~within(p, 0, r), np.pi * (1 - r**2), 2 * np.pi * (1 + r))


def implicit_hole(rng):
    centre, r = rng.uniform(-0.4, 0.4, 2), 10 ** rng.uniform(-3, -0.3)

    def level(p):
        return ((p - torch.tensor(centre)) ** 2).sum(dim=1) - r**2

    area, length = 4 - np.pi * r**2, 8 + 2 * np.pi * r
    return Case(2, without(IMPLICIT), lambda p: in_box(p) & ~within(p, centre, r), area, length, level)


def implicit_diamond(rng):
    centre, r = rng.uniform(-0.2, 0.2, 2), rng.uniform(0.3, 0.7)

    def level(p):
        return (torch.as_tensor(p) - torch.tensor(centre)).abs().sum(dim=1) - r

    return Case(2, IMPLICIT, lambda p: level(p).numpy() < 0, 2 * r**2, 32**0.5 * r, level)


def dented_cube(rng):
    centre, r = np.append(rng.uniform(-0.4, 0.4, 2), 1), rng.uniform(0.2, 0.5)
    volume, area = 8 - 2 / 3 * np.pi * r**3, 24 + np.pi * r**2
    return Case(3, without(ball(centre, r)), lambda p: in_box(p) & ~within(p, centre, r), volume, area)


def cut_cube(rng):
    a = rng.uniform(0.5, 1.5)
    shape = {"kind": "halfspace", "normal": [1, 1, 1], "offset": 3 - a}
    area = 24 - a**2 * (3 - 3**0.5) / 2
    return Case(3, shape, lambda p: in_box(p) & (p.sum(axis=1) < 3 - a), 8 - a**3 / 6, area)


def ball_in_4d(rng):
    r = rng.uniform(0.5, 1)
    return Case(4, ball([0] * 4, r), lambda p: within(p, 0, r), np.pi**2 * r**4 / 2, 2 * np.pi**2 * r**3)


def two_intervals(rng):
    r = rng.uniform(0.1, 0.9)
    return Case(1, without(ball([0], r)), lambda p: in_box(p) & ~within(p, 0, r), 2 - 2 * r, 4)


FAMILIES = [plate_with_holes, two_disks, star, notch, wedge_on_a_face, thin_ring, implicit_hole, implicit_diamond]
FAMILIES += [dented_cube, cut_cube, ball_in_4d, two_intervals]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("family", FAMILIES)
def test_random_shape(family, seed):
    rng = np.random.default_rng(seed)
    case = family(rng)
    solid = domain(case.dimension, case.shape, level=case.level)
    interior, boundary = region(solid), region(solid, BOUNDARY)

    assert case.inside(interior.sample(500, rng, crowd=0.5).points).all()
    points, normals, _ = boundary.sample(500, rng, crowd=0.5)
    assert case.inside(points - 1e-7 * normals).all() and not case.inside(points + 1e-7 * normals).any()
    assert solid.contains(points).all()
    anywhere = rng.uniform(-1.1, 1.1, (500, case.dimension))
    assert (solid.contains(anywhere) == case.inside(anywhere)).all()

    tolerance = 1e-6 if case.dimension <= 3 else 1e-2
    assert measure(interior) == pytest.approx(case.volume, rel=tolerance)
    rule = boundary.quadrature(2)
    assert rule["weights"].sum() == pytest.approx(case.surface, rel=tolerance)
    flux = rule["weights"] @ (rule["points"] * rule["normals"]).sum(axis=1)
    assert flux == pytest.approx(case.dimension * case.volume, rel=10 * tolerance)


@pytest.mark.parametrize("family", [plate_with_holes, two_disks, star])
def test_the_divergence_theorem_holds_for_a_wavy_field(family, rng):
    solid = domain(2, family(rng).shape)
    interior, boundary = region(solid).quadrature(2), region(solid, BOUNDARY).quadrature(2)
    source = interior["weights"] @ (5 * np.cos(interior["points"] @ [5, 3]))
    outflow = boundary["weights"] @ (np.sin(boundary["points"] @ [5, 3]) * boundary["normals"][:, 0])
    assert source == pytest.approx(outflow, abs=2e-6) and len(interior["weights"]) < 8000


@pytest.mark.parametrize(("origin", "size"), [(0, 1e-9), (0, 1e6), (1e7, 1), (-3e-3, 1e-6)])
def test_scale_and_position_do_not_matter(origin, size):
    def sample(origin, size):
        hole = ball([origin + size / 2, origin + size / 200], size / 500)
        thin = domain([coordinate(origin, origin + size), coordinate(origin, origin + size / 100)], without(hole))
        boundary = region(thin, BOUNDARY)
        assert measure(boundary) / size == pytest.approx(2.02 + np.pi / 250, rel=1e-6)
        return (boundary.sample(200, np.random.default_rng(0)).points - origin) / size

    assert sample(origin, size) == pytest.approx(sample(0, 1), abs=1e-7)


def test_a_tiny_hole_gets_points_and_weights_undo_that(rng):
    plate = domain(2, without(ball([0.3, 0.3], 1e-3)))
    points, _, weights = region(plate, BOUNDARY).sample(300, rng)
    on_hole = within(points, 0.3, 0.01)
    assert on_hole.sum() >= 15 and weights[on_hole].sum() == pytest.approx(2e-3 * np.pi / 8, rel=0.01)
    points, _, weights = region(plate).sample(4000, rng, crowd=0.5)
    nearby = within(points, 0.3, 0.01)
    assert nearby.sum() > 200 and weights[nearby].sum() == pytest.approx(np.pi * 0.99e-4 / 4, rel=0.2)


@pytest.mark.parametrize("sampler", ["sobol", "grid"])
def test_a_disk_is_covered_evenly(sampler, rng):
    disk = domain(2, ball([0, 0], 1))
    angles = [np.arctan2(*region(disk, *on).sample(800, rng, sampler).points.T) for on in ([], [BOUNDARY])]
    for values in angles:
        assert np.histogram(values + 0.1, 6, (0.1 - np.pi, 0.1 + np.pi))[0] == pytest.approx([133] * 6, abs=8)


def test_places_take_only_what_bounds_the_domain():
    corner, bite = rect([0, 0], [1, 1]), ball([-1, 0], 0.5)
    plate = domain(2, without(corner, bite))
    places = {
        2: [on(corner)],
        np.pi / 2: [on(bite)],
        5: [on(BOX)],
        1: [face(0, 0)],
        6: [on(BOX), face(1, 0), face(0, 1)],
    }
    for length, listed in places.items():
        assert measure(region(plate, *listed)) == pytest.approx(length)
    with pytest.raises(InputError, match="no part of the domain's boundary"):
        region(plate, on(ball([-0.3, -0.5], 0.1)))


def test_the_part_of_a_vast_shape_that_is_in_the_box_is_found():
    assert measure(region(domain(3, ball([0, 0, -1e4], 1e4)), BOUNDARY), level=0) == pytest.approx(16, rel=1e-4)
    assert measure(region(domain(2, polygon([[-1e6, 0], [1e6, 0], [0, 1e6]])), BOUNDARY)) == pytest.approx(6)


def test_a_thin_diagonal_strut_is_found():
    strut = domain(2, polygon([[-1, -1], [-0.9998, -1], [1, 1], [0.9998, 1]]))
    assert measure(region(strut)) == pytest.approx(4e-4)


def test_faces_that_two_parts_share_are_not_boundary():
    bar = domain(2, combine("union", rect([-1, 0], [0.1, 0.5]), rect([0.1, 0], [1, 0.5]), rect([-1, 0], [0, 0.5])))
    assert measure(region(bar, BOUNDARY)) == pytest.approx(5)


def test_periodic_faces_do_not_bound_a_shaped_domain():
    cell = domain([coordinate(-1, 1, periodic=True), coordinate(-1, 1)], without(ball([0, 0], 0.5)))
    assert measure(region(cell, BOUNDARY)) == pytest.approx(4 + np.pi)


def test_corners_count_and_a_flush_cut_leaves_nothing():
    vertices = [[-0.9, -0.5], [0.7, -0.3], [0.7, -0.1]]
    assert domain(2, polygon(vertices)).contains(np.array(vertices)).all()
    notched = domain(2, without(rect([0, 0], [1, 1])))
    assert notched.contains(np.array([[0, 0], [1, 0], [1, 0.5], [1, 1]])).tolist() == [True, True, False, False]


def test_pins_slice_a_shaped_domain():
    plate = domain(2, without(ball([0, 0], 0.5)))
    assert measure(region(plate, pins=[[0, 0.3]])) == pytest.approx(1.2)
    assert region(plate, pins=[[0, 0.3], [1, 0.4]]).dimension == 0
    with pytest.raises(InputError, match="outside the domain"):
        region(plate, pins=[[0, 0.1], [1, 0.1]])
    assert measure(region(domain(3, ball([0] * 3, 1)), BOUNDARY, pins=[[2, 0.6]])) == pytest.approx(1.6 * np.pi)


def test_what_lacks_a_space_coordinate_ignores_holes(rng):
    plate = domain([coordinate(-1, 1)] * 2 + [coordinate(0, 1, "time")], without(ball([0, 0], 0.5)))
    assert (region(plate, free=[2]).sample(5, rng).points[:, :2] == 0).all()
    assert measure(region(plate, free=[0])) == pytest.approx(2)


def test_an_interface_lies_within_the_domain_and_faces_out_of_its_shape(rng):
    plate = domain(2, without(ball([0, 0], 0.25)))
    layer = region(plate, on({"kind": "halfspace", "normal": [0, -2], "offset": 0}, "interface"))
    assert measure(layer) == pytest.approx(1.5) and (layer.sample(9, rng).normals == [0, -1]).all()
    assert measure(region(plate, on(rect([0.5, -1], [1, 0]), "interface"))) == pytest.approx(1.5)
    points, normals, _ = region(plate, on(ball([1, 0], 0.5), "interface")).sample(9, rng)
    assert normals == pytest.approx(2 * (points - [1, 0]))


@pytest.mark.parametrize(("dimension", "size"), [(2, np.pi / 4), (3, np.pi / 6)])
def test_quadrature_follows_where(dimension, size):
    solid = domain(dimension, core=lambda p: (p - 0.1).norm(dim=1) < 0.5)
    assert measure(region(solid, where="core"), level=1) == pytest.approx(size, rel=5e-5)


@pytest.mark.parametrize("shape", [without(ball([0, 0], 5)), rect([2, 2], [3, 3]), polygon([[0, 0], [1, 1], [0, 0]])])
def test_an_empty_domain_is_refused_at_its_line(shape):
    with pytest.raises(InputError, match="spec.pde:2:1: error: the domain is empty"):
        domain(2, shape)
