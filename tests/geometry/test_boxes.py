import numpy as np
import pytest

from pdec.errors import InputError
from tests.support.geometry import BOUNDARY, coordinate, domain, face, measure, region

SAMPLERS = ["sobol", "halton", "lhs", "random", "grid"]
SLAB = [coordinate(-1, 1), coordinate(0, 3), coordinate(0, 2, "time")]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("sampler", SAMPLERS)
@pytest.mark.parametrize("crowd", [0, 0.5])
def test_weighted_samples_give_means(sampler, crowd, rng):
    points, normals, weights = region(domain(SLAB)).sample(4001, rng, sampler, crowd)
    assert points.shape == (4001, 3) and normals is None
    assert weights.sum() == pytest.approx(1)
    assert weights @ points**2 == pytest.approx([1 / 3, 3, 4 / 3], rel=0.05)


@pytest.mark.parametrize("sampler", SAMPLERS[:-1])
def test_the_generator_alone_decides_the_points(sampler):
    interior = region(domain(SLAB))
    first, again, other = (interior.sample(50, np.random.default_rng(seed), sampler).points for seed in (1, 1, 2))
    assert (first == again).all() and (first != other).all()


@pytest.mark.parametrize("n", [0, 1, 3, 4, 5, 100])
def test_a_sample_has_the_size_asked_for(n, rng):
    assert len(region(domain(SLAB), BOUNDARY).sample(n, rng, crowd=0.5).points) == n


def test_a_grid_in_one_dimension_is_equispaced(rng):
    points = region(domain([coordinate(0, 2, "time")])).sample(5, rng, "grid").points
    assert points[:, 0].tolist() == [0, 0.5, 1, 1.5, 2]


def test_crowding_favours_the_edges(rng):
    points = region(domain(1)).sample(4000, rng, crowd=0.5).points
    assert (abs(points) > 0.98).mean() > 3 * 0.02


def test_a_leading_part_covers_every_face(rng):
    normals = region(domain(2), BOUNDARY).sample(1000, rng).normals[:40]
    assert np.unique(normals, axis=0, return_counts=True)[1].tolist() == [10] * 4


def test_the_boundary_leaves_out_periodic_faces_and_the_axis(rng):
    tube = domain([coordinate(0, 2, radial=True), coordinate(0, 5, periodic=True)])
    points, normals, _ = region(tube, BOUNDARY).sample(20, rng)
    assert (points[:, 0] == 2).all() and (normals == [1, 0]).all()
    assert measure(region(tube, face(0, 0))) == pytest.approx(5)


def test_a_face_listed_twice_counts_once():
    assert measure(region(domain(SLAB), BOUNDARY, face(0, 1))) == pytest.approx(10)


def test_the_ends_of_an_interval_are_two_points(rng):
    ends = region(domain(1), BOUNDARY)
    points, normals, _ = ends.sample(99, rng)
    assert ends.dimension == 0 and points.tolist() == normals.tolist() == [[-1], [1]]


def test_pins_are_exact_and_absent_coordinates_sit_mid_box(rng):
    points = region(domain(SLAB), free=[2], pins=[[0, 0.1]]).sample(10, rng).points
    assert (points[:, :2] == [0.1, 1.5]).all()


def test_a_window_bounds_time(rng):
    slab = domain(SLAB)
    times = region(slab, BOUNDARY, window=(0.5, 1)).sample(500, rng).points[:, 2]
    assert 0.5 <= times.min() < 0.51 and 0.99 < times.max() <= 1


def test_what_lies_outside_the_window_is_none():
    slab = domain(SLAB, early=lambda p: p[:, 2] < 0.2)
    assert region(slab, pins=[[2, 0]], window=(0.5, 1)) is None
    assert region(slab, face(2, 0), window=(0.5, 1)) is None
    assert region(slab, where="early", window=(0.5, 1)) is None
    assert region(slab, pins=[[2, 0]], window=(0, 1)).dimension == 2


def test_a_log_coordinate_is_spread_by_decades(rng):
    family = domain([coordinate(0, 1), coordinate(1e-4, 1, "vary", log=True)])
    assert np.median(region(family).sample(1000, rng).points[:, 1]) == pytest.approx(1e-2, rel=0.02)


def test_contains_allows_for_rounding_and_wraps():
    strip = domain([coordinate(0, 1), coordinate(0, 1, periodic=True)])
    points = np.array([[1 + 1e-12, 0.5], [0.5, 7.3], [1.001, 0.5], [np.nan, 0.5], [0.5, np.inf]])
    assert strip.contains(points).tolist() == [True, True, False, False, False]


def test_two_small_patches_are_both_found(rng):
    plate = domain(2, spots=lambda p: ((p.abs() - 0.6).abs().amax(dim=1) < 4e-3) & (p[:, 0] * p[:, 1] > 0))
    patches = region(plate, where="spots")
    assert (patches.sample(1000, rng).points[:, 0] > 0).mean() == pytest.approx(0.5, abs=0.05)
    assert measure(patches) == pytest.approx(2 * 8e-3**2, rel=1e-4)


def test_a_narrow_patch_on_a_face_is_found(rng):
    plate = domain(SLAB, patch=lambda p: (p[:, 0] - 0.3).abs() < 1e-5)
    points = region(plate, face(1, 3), where="patch").sample(500, rng).points
    assert np.ptp(points, axis=0) == pytest.approx([2e-5, 0, 2], rel=0.05)


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ({"on": [face(1, 3)], "where": "far"}, "holds nowhere"),
        ({"on": [face(0, 0.5)]}, "no part of the domain's boundary"),
        ({"pins": [[0, 4]]}, "s = 4 is outside"),
    ],
)
@pytest.mark.parametrize("window", [None, (0, 1)])
def test_an_empty_region_is_refused_at_its_line(more, words, window):
    with pytest.raises(InputError, match=f"spec.pde:3:1: .*{words}"):
        domain(SLAB, far=lambda p: p[:, 0] > 40).region({"free": [0, 1, 2], **more}, 3, window)


@pytest.mark.parametrize("dimension", [1, 2, 3, 5])
def test_quadrature_is_exact_for_polynomials(dimension):
    rule = region(domain(dimension)).quadrature(0)
    assert rule["weights"] @ (rule["points"] ** 4).prod(axis=1) == pytest.approx(0.4**dimension, rel=1e-12)
