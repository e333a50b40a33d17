# Poisson's equation on a square, with a sharp peak in the middle.
space x in [0, 1], y in [0, 1]
field u(x, y)
const a = 10
let peak = (16*x*(1 - x)*y*(1 - y))^a

lap(u) = lap(peak)
u = 0 on boundary

exact u = peak
