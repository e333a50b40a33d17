# The gravitational potential of a Plummer sphere that sits off the centre of a cube.
space x in [-1, 1], y in [-1, 1], z in [-1, 1]
field phi(x, y, z)
const a = 0.4
let softened = (x - 0.2)^2 + (y + 0.1)^2 + (z - 0.3)^2 + a^2

lap(phi) = 3*a^2/softened^(5/2)
phi = -1/sqrt(softened) on boundary

exact phi = -1/sqrt(softened)
