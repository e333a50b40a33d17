# Heat in a square plate: two modes that decay at different rates.
space x in [0, 1], y in [0, 1]
time  t in [0, 1]
field u(x, y, t)
const D = 0.05

u_t = D*lap(u)
u(x, y, 0) = sin(pi*x)*sin(pi*y) + sin(3*pi*x)*sin(2*pi*y)/2
u = 0 on boundary

exact u = exp(-2*pi^2*D*t)*sin(pi*x)*sin(pi*y) + exp(-13*pi^2*D*t)*sin(3*pi*x)*sin(2*pi*y)/2
