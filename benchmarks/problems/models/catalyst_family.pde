# Reaction and diffusion in a catalyst slab, for every Thiele modulus over two decades.
space x in [0, 1]
vary phi in [0.3, 30] log
field c(x, phi)

c_xx = phi^2*c
c_x = 0 on x = 0
c = 1 on x = 1

exact c = cosh(phi*x)/cosh(phi)
