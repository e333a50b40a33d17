# Prandtl's stress function for a twisted bar whose section is a Cassini oval, pinched at the waist.
space x in [-1.5, 1.5], y in [-0.65, 0.65]
domain implicit(((x - 1)^2 + y^2)*((x + 1)^2 + y^2) - 1.1^4 < 0)
field phi(x, y)

lap(phi) = -2
phi = 0 on boundary
