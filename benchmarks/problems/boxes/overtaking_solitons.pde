# Korteweg-de Vries: a tall soliton overtakes a short one. Hirota's solution gives the data.
space x in [-20, 20]
time  t in [-6, 6]
field u(x, t)
const p = 1.4, q = 0.8
let tall = exp(p*x - p^3*t)
let short = exp(q*x - q^3*t)
let pair = 2*diff(log(1 + tall + short + ((p - q)/(p + q))^2*tall*short), x, 2)

u_t + 6*u*u_x + u_xxx = 0
u = pair on t = -6
u = pair on boundary
u_x = pair_x on x = 20

exact u = pair
