# A sine-Gordon breather, kicked from rest, over one period.
space x in [-20, 20]
time  t in [0, 10]
field u(x, t)
const omega = 0.6, k = 0.8

u_tt - u_xx + sin(u) = 0
u(x, 0) = 0
u_t(x, 0) = 4*k*sech(k*x)
u(-20, t) = u(20, t) = 0

# The ends cut off tails of 1e-6.
exact u = 4*atan(k/omega*sin(omega*t)*sech(k*x))
