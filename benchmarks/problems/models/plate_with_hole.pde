# A quarter of a steel plate with a hole, in plane stress under tension. Its edges follow Kirsch's solution. SI units.
space x in [0, 0.04], y in [0, 0.04]
const a = 0.01, E = 210e9, nu = 0.3, tension = 1e8
shape hole = disk([0, 0], a)
domain box - hole
field u(x, y), v(x, y)
let strain = (grad([u, v]) + transpose(grad([u, v])))/2
let stress = E/(1 - nu^2)*((1 - nu)*strain + nu*trace(strain)*identity)

const kappa = (3 - nu)/(1 + nu), size = tension*a*(1 + nu)/(4*E)
let s = sqrt(x^2 + y^2)/a
let angle = atan2(y, x)
let along = size*((kappa + 1)*(s + 2/s)*cos(angle) + 2*(1/s - 1/s^3)*cos(3*angle))
let across = size*(((kappa - 3)*s + 2*(1 - kappa)/s)*sin(angle) + 2*(1/s - 1/s^3)*sin(3*angle))

div(stress) = 0
dot(stress, normal) = 0 on hole
u = 0 on x = 0
v = 0 on y = 0
stress[0, 1] = 0 on x = 0, y = 0
[u, v] = [along, across] on x = 0.04, y = 0.04

exact u = along
exact v = across
