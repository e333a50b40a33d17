# Water at rest in a pipe starts to flow when a pressure gradient is switched on. SI units.
space r in [0, R] radial
time  t in [0, 20]
field w(r, t)
const R = 0.005, rho = 1000, mu = 1e-3, G = 10

rho*w_t = G + mu*lap(w)
w(r, 0) = 0
w(R, t) = 0
