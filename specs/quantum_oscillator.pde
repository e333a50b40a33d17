# An eigenproblem: the guesses pick out the harmonic oscillator's first excited state.
space x in [-7, 7]
field psi(x)
infer E = 1.3
guess psi = x*exp(-x^2/3)

-psi''/2 + x^2/2*psi = E*psi
psi(-7) = psi(7) = 0
integral(psi^2) = 1

exact psi = sqrt(2/sqrt(pi))*x*exp(-x^2/2)
exact E = 3/2
