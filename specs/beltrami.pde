# Navier-Stokes in three dimensions: a decaying Beltrami flow (Ethier and Steinman).
space x in [-1, 1], y in [-1, 1], z in [-1, 1]
time  t in [0, 1]
field u(x, y, z, t), v(x, y, z, t), w(x, y, z, t), p(x, y, z, t)
const nu = 1
let U = [u, v, w]
let swirl(a, b, c) = exp(a)*sin(b + c) + exp(c)*cos(a + b)
let V = -exp(-nu*t)*[swirl(x, y, z), swirl(y, z, x), swirl(z, x, y)]

momentum: U_t + dot(U, grad(U)) = -grad(p) + nu*lap(U)
mass: div(U) = 0
U = V on t = 0
U = V on boundary
p(0, 0, 0, t) = -3/2*exp(-2*nu*t)

exact u = V[0]
exact v = V[1]
exact w = V[2]
exact p = -dot(V, V)/2
