# A part from an STL file: a fin on a hot base loses heat to the air. Millimetres and watts.
space x in [-10, 10], y in [-6, 6], z in [0, 30]
domain mesh("data/tapered_fin.stl")
field T(x, y, z)
const k = 0.015, h = 1e-4, air = 20

lap(T) = 0
T = 80 on z = 0
-k*dn(T) = h*(T - air) on boundary where z > 0
