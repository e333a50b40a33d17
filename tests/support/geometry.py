"""Domains and shapes, written as a manifest would have them."""

from pathlib import Path

from pdec.geometry import Domain

BOX = {"kind": "box"}
BOUNDARY = {"kind": "boundary"}


def coordinate(low, high, kind="space", **flags):
    return {"name": kind[0], "kind": kind, "low": low, "high": high, **flags}


def domain(coordinates, shape=None, folder=Path("."), **functions):
    """`coordinates` may be a number of space coordinates, each on [-1, 1]."""
    if isinstance(coordinates, int):
        coordinates = [coordinate(-1, 1)] * coordinates
    source = {"name": "spec.pde", "text": "one\ntwo\nthree"}
    return Domain({"source": source, "coordinates": coordinates, "domain": shape, "domain_line": 2}, functions, folder)


def region(of, *on, window=None, **more):
    return of.region({"free": list(range(len(of.low))), "on": list(on), **more}, 3, window)


def ball(centre, radius):
    return {"kind": "ball", "centre": list(centre), "radius": radius}


def rect(low, high):
    return {"kind": "rect", "low": list(low), "high": list(high)}


def polygon(vertices):
    return {"kind": "polygon", "vertices": [list(vertex) for vertex in vertices]}


def combine(kind, first, *others):
    for other in others:
        first = {"kind": kind, "parts": [first, other]}
    return first


def without(*holes):
    return combine("difference", BOX, *holes)


def face(axis, value):
    return {"kind": "face", "axis": axis, "value": value}


def on(shape, kind="shape"):
    return {"kind": kind, "shape": shape}


def measure(of, level=2):
    return of.quadrature(level)["weights"].sum()
