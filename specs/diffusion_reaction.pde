# Diffusion with a reaction term under which five modes all decay at the same rate.
space x in [-pi, pi]
time  t in [0, 1]
field u(x, t)
const D = 1
let profile = sum(sin(i*x)/i, i, 1, 4) + sin(8*x)/8
let R = exp(-t)*(3/2*sin(2*x) + 8/3*sin(3*x) + 15/4*sin(4*x) + 63/8*sin(8*x))

u_t = D*u_xx + R
u(x, 0) = profile
u(-pi, t) = u(pi, t) = 0

exact u = exp(-t)*profile
