# A hexagonal nut from an STL file, in the field of a point source of heat within its bore. SI units.
# Its underside is held at that field's temperature, and the other faces pass that field's flux.
space x in [-0.01, 0.01], y in [-0.01, 0.01], z in [0, 0.008]
domain mesh("nut.stl")
field T(x, y, z)
let around = 293 + 0.2/sqrt((x - 0.001)^2 + y^2 + (z - 0.006)^2)

lap(T) = 0
T = around on z = 0
dn(T) = dn(around) on boundary where z > 0

exact T = around
