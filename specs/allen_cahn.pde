# Allen-Cahn equation: two phases form, divided by sharp walls.
space x in [-1, 1]
time  t in [0, 1]
field u(x, t)
const D = 0.001

u_t = D*u_xx + 5*(u - u^3)
u(x, 0) = x^2*cos(pi*x)
u(-1, t) = u(1, t) = -1
