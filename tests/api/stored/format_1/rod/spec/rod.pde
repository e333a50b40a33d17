space x in [0, 1]
time t in [0, 0.2]
field u(x, t)
u_t = u_xx
u(x, 0) = cos(pi*x)
u_x(0, t) = u_x(1, t) = 0
