# Unsteady Navier-Stokes: Taylor-Green vortices decay while a stream carries them along.
space x in [0, 2*pi] periodic, y in [0, 2*pi] periodic
time  t in [0, 2]
field u(x, y, t), v(x, y, t), p(x, y, t)
const nu = 0.05, stream = 1
let U = [u, v]
let decay = exp(-2*nu*t)

U_t + dot(U, grad(U)) = -grad(p) + nu*lap(U)
div(U) = 0
U = [stream + sin(x)*cos(y), -cos(x)*sin(y)] on t = 0
integral(p) = 0

exact u = stream + sin(x - stream*t)*cos(y)*decay
exact v = -cos(x - stream*t)*sin(y)*decay
exact p = (cos(2*(x - stream*t)) + cos(2*y))/4*decay^2
