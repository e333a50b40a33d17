# A pressure pulse splits in a pipe, and its halves reflect from the open and the closed end. SI units.
const unit_length = 1, unit_time = 1, unit_value = 1
const L = 2*unit_length, c = 343*unit_length/unit_time, P = 20*unit_value
space x in [0, L]
time  t in [0, 0.006*unit_time]
field p(x, t)
let pulse(s) = P*exp(-(10*s/L - 5)^2)

p_tt = c^2*p_xx
p(x, 0) = pulse(x)
p_t(x, 0) = 0
p(0, t) = 0
p_x(L, t) = 0

let images(s) = pulse(s) + pulse(s - L) - pulse(s - 2*L) - pulse(s + L) - pulse(s + 2*L)
exact p = (images(x - c*t) + images(x + c*t))/2
