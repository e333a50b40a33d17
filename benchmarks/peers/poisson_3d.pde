# Poisson's equation in a cube, with a solution that is no product of factors in x, y and z.
space x in [0, 1], y in [0, 1], z in [0, 1]
field u(x, y, z)
let w = sin(pi*x)*sin(pi*y)*sin(pi*z)*exp(x*y - z) + sin(2*pi*x)*sin(pi*y)*sin(3*pi*z)/4

lap(u) = lap(w)
u = 0 on boundary

exact u = w
