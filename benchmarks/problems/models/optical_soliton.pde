# The nonlinear Schrodinger equation: a bright soliton crosses the window while its phase turns.
space x in [-16, 16]
time  t in [0, 3]
field h(x, t) complex
const v = 1.5

1j*h_t + h_xx/2 + abs(h)^2*h = 0
h(x, 0) = sech(x + 2)*exp(1j*v*x)
h(-16, t) = h(16, t) = 0

# The ends cut off tails of 3e-6.
exact h = sech(x + 2 - v*t)*exp(1j*(v*x + (1 - v^2)*t/2))
