# Flow in a porous channel (Brinkman-Forchheimer): the effective viscosity, from five velocities.
space x in [0, H]
field u(x)
const H = 1, nu = 1e-3, epsilon = 0.4, K = 1e-3, g = 1
infer nu_e = 0.1 in [0, inf]
data "data/brinkman.csv"

-nu_e/epsilon*u'' + nu/K*u = g
u(0) = u(H) = 0

exact u = 1 - cosh(20*(x - H/2))/cosh(10*H)
exact nu_e = 1e-3
