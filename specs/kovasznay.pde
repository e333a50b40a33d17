# Navier-Stokes in two dimensions: the steady wake of a row of bars (Kovasznay flow).
space x in [-0.5, 1], y in [-0.5, 0.5]
field u(x, y), v(x, y), p(x, y)
const nu = 1/20
const m = 1/(2*nu) - sqrt(1/(2*nu)^2 + 4*pi^2)
let U = [u, v]
let wake = [1 - exp(m*x)*cos(2*pi*y), m/(2*pi)*exp(m*x)*sin(2*pi*y)]

momentum: dot(U, grad(U)) = -grad(p) + nu*lap(U)
mass: div(U) = 0
U = wake on boundary
p(0, 0) = 0

exact u = wake[0]
exact v = wake[1]
exact p = (1 - exp(2*m*x))/2
