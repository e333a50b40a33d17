# Two chemicals react and diffuse in a tube, and oscillate.
space x in [0, 1]
time  t in [0, 10]
field u(x, t), v(x, t)
const A = 1, B = 3, D = 0.02

u_t = D*u_xx + A + u^2*v - (B + 1)*u
v_t = D*v_xx + B*u - u^2*v
u(x, 0) = 1 + sin(2*pi*x)
v(x, 0) = 3
u = 1 on boundary
v = 3 on boundary
