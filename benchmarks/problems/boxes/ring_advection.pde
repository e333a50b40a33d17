# A bump is carried three times round a ring.
space x in [0, 2*pi] periodic
time  t in [0, 1]
field u(x, t)
const c = 20

u_t + c*u_x = 0
u(x, 0) = exp(2*sin(x))

exact u = exp(2*sin(x - c*t))
