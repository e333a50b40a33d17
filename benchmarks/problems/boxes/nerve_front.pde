# Nagumo's equation: a front of excitation travels along a nerve fibre, keeping its shape.
const unit_length = 1, unit_time = 1, unit_value = 1
const L = 40*unit_length, D = unit_length^2/unit_time, rate = 1/unit_time, peak = unit_value, a = 0.2
space x in [-L, L]
time  t in [0, 40*unit_time]
field v(x, t)
let front(s) = peak/(1 + exp((s + L/4)*sqrt(rate/(2*D))))

v_t = D*v_xx + rate*v*(1 - v/peak)*(v/peak - a)
v(x, 0) = front(x)
v(-L, t) = peak
v(L, t) = 0

exact v = front(x - (1 - 2*a)*sqrt(rate*D/2)*t)
