"""Where a problem's equations and conditions hold: points to train on, and rules to integrate with.

Shapes live in the unit cube that the space coordinates are mapped onto, so that no length scale is special. A region
is a few pieces; a piece is a patch, which maps a cube of parameters into space, and a test of which points count.
"""

from pdec.geometry.domain import Domain
from pdec.geometry.region import Region, Sample

__all__ = ["Domain", "Region", "Sample"]
