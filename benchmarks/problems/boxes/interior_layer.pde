# Convection that changes direction at x = 0, where the solution steps across a thin layer.
space x in [-1, 1]
field u(x)
const eps = 1e-4

eps*u'' + x*u' = -eps*pi^2*cos(pi*x) - pi*x*sin(pi*x)
u(-1) = -2
u(1) = 0

exact u = cos(pi*x) + erf(x/sqrt(2*eps))
