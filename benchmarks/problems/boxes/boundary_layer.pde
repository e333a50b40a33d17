# The textbook problem of matched asymptotics, with a layer of thickness eps at the left end.
const unit_length = 1, unit_value = 1
const L = unit_length, U = unit_value, eps = 0.002
space x in [0, L]
field u(x)

eps*L^2*u'' + (1 + eps)*L*u' + u = 0
u(0) = 0
u(L) = U

exact u = U*(exp(-x/L) - exp(-x/(eps*L)))/(exp(-1) - exp(-1/eps))
