# Poisson-Boltzmann: salt water screens a charged wall within ten nanometres. SI units.
space x in [0, 2e-7]
field psi(x)
const charge = 1.602e-19, ions = 6.022e23, permittivity = 6.95e-10, thermal = 0.0257, wall = 0.1

permittivity*psi'' = 2*charge*ions*sinh(psi/thermal)
psi(0) = wall
psi(2e-7) = 0

const kappa = sqrt(2*charge*ions/(permittivity*thermal))
exact psi = 4*thermal*atanh(tanh(wall/(4*thermal))*exp(-kappa*x))
