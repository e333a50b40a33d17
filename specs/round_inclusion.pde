# Two materials: heat flows through a plate with a round insert that conducts ten times better.
space x in [-1, 1], y in [-1, 1]
shape insert = disk([0, 0], a)
field T(x, y)
const a = 0.4, k1 = 10, k2 = 1
let k = k1 if inside(insert) else k2
let far = x*(1 + (k2 - k1)/(k2 + k1)*a^2/(x^2 + y^2))

div(k*grad(T)) = 0
T = far on boundary

exact T = 2*k2/(k1 + k2)*x if inside(insert) else far
