# The wave equation: a string at rest is given an initial velocity.
space x in [0, 1]
time  t in [0, 2]
field u(x, t)
const c = 1

u_tt = c^2*u_xx
u(0, t) = u(1, t) = 0
u(x, 0) = 0
u_t(x, 0) = sin(pi*x) + sin(2*pi*x)

exact u = sum(sin(n*pi*x)*sin(n*pi*c*t)/(n*pi*c), n, 1, 2)
