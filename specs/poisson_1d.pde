# Poisson's equation in one dimension, forced at five frequencies.
space x in [0, pi]
field u(x)
let f = sum(i*sin(i*x), i, 1, 4) + 8*sin(8*x)

-u'' = f
u(0) = 0
u(pi) = pi

exact u = x + sum(sin(i*x)/i, i, 1, 4) + sin(8*x)/8
