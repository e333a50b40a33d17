# A wall of brick, mineral wool and plaster, between winter air and a warm room. SI units.
space x in [0, 0.315]
field T(x)
const brick = 0.8, wool = 0.04, plaster = 0.5
const h_out = 25, h_in = 8, T_out = 263, T_in = 293
let k = brick if x < 0.2 else (wool if x < 0.3 else plaster)

(k*T')' = 0
-brick*dn(T) = h_out*(T - T_out) on x = 0
-plaster*dn(T) = h_in*(T - T_in) on x = 0.315

let resistance(s) = 1/h_out + min(s, 0.2)/brick + min(max(s - 0.2, 0), 0.1)/wool + max(s - 0.3, 0)/plaster
exact T = T_out + (T_in - T_out)*resistance(x)/(resistance(0.315) + 1/h_in)
