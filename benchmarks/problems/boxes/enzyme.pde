# Michaelis-Menten kinetics in mol/L and seconds. Stiff: the complex C forms in milliseconds,
# and the substrate S is then used up over half a minute.
time t in [0, 30]
field S(t), C(t)
const k_on = 1e6, k_off = 50, k_cat = 10, E0 = 1e-6, S0 = 1e-4
let binding = k_on*(E0 - C)*S - k_off*C

S' = -binding
C' = binding - k_cat*C
S(0) = S0
C(0) = 0
