# A complex field: a travelling soliton of the nonlinear Schrödinger equation.
space x in [-6, 6]
time  t in [0, 2]
field psi(x, t) complex
const c = 1
let soliton = sech(x - c*t)*exp(1j*(c*x + (1 - c^2)*t/2))

1j*psi_t + psi_xx/2 + abs(psi)^2*psi = 0
psi(x, 0) = sech(x)*exp(1j*c*x)
psi = soliton on boundary

exact psi = soliton
