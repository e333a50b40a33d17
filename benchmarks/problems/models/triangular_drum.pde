# The lowest mode of an equilateral drum. The guess chooses its sign.
const h = sqrt(3)/2
space x in [0, 1], y in [0, h]
domain polygon([0, 0], [1, 0], [1/2, h])
field u(x, y)
infer lambda = 40 in [0, inf]
guess u = 1

-lap(u) = lambda*u
u = 0 on boundary
integral(u^2) = 1

exact u = (sin(2*pi*y/h) + sin(2*pi*x - pi*y/h) - sin(2*pi*x + pi*y/h))/sqrt(3*h/4)
exact lambda = 16*pi^2/3
