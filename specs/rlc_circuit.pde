# An integro-differential equation: the current in a series circuit after its battery is switched on.
time t in [0, 5]
field I(t)
const R = 2, L = 1, C = 0.2, V = 1

L*I' + R*I + integral(I(s), s, 0, t)/C = V
I(0) = 0

exact I = exp(-t)*sin(2*t)/2
