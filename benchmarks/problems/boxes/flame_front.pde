# Kuramoto-Sivashinsky, of fourth order: a long wave on a flame front breaks into cells.
space x in [0, L] periodic
time  t in [0, 10]
field u(x, t)
const L = 22

u_t + u*u_x + u_xx + u_xxxx = 0
u(x, 0) = cos(2*pi*x/L)*(1 + sin(2*pi*x/L))
