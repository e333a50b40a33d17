# Elasticity: a quarter of a thick steel pipe under internal pressure, in plane strain. SI units.
space x in [0, b], y in [0, b]
shape bore = disk([0, 0], a)
shape outside = disk([0, 0], b)
domain (box & outside) - bore
field u(x, y), v(x, y)
const a = 0.05, b = 0.1, P = 5e7, lambda = 1.15e11, mu = 7.7e10
let U = [u, v]
let stress = lambda*div(U)*identity + mu*(grad(U) + transpose(grad(U)))

balance: div(stress) = 0
dot(stress, normal) = -P*normal on bore
dot(stress, normal) = 0 on outside
u = 0 on x = 0
v = 0 on y = 0
stress[0, 1] = 0 on x = 0, y = 0

let stretch = P*a^2/(2*(b^2 - a^2))*(1/(lambda + mu) + b^2/(mu*(x^2 + y^2)))
exact u = stretch*x
exact v = stretch*y
