# Laplace's equation on an L. The gradient is infinite at the inner corner.
space x in [-1, 1], y in [-1, 1]
shape notch = rect([0, -1], [1, 0])
domain box - notch
field u(x, y)
let wedge = (x^2 + y^2)^(1/3)*cos(2/3*atan2(-x - y, y - x))

lap(u) = 0
u = 0 on notch
u = wedge on box

exact u = wedge
