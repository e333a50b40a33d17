# A radial coordinate: a hot spot spreads through a disc.
space r in [0, R] radial
time  t in [0, 1]
field T(r, t)
const R = 2, alpha = 0.25, width = 0.4
let spread = width^2 + 4*alpha*t
let spot = width^2/spread*exp(-r^2/spread)

T_t = alpha*lap(T)
T(r, 0) = exp(-r^2/width^2)
T_r(0, t) = 0
T = spot on r = R

exact T = spot
