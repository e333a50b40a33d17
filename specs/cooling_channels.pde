# A shape with holes: an insulated block makes heat, and two water channels carry it off. SI units.
space x in [0, 0.08], y in [0, 0.04]
shape channels = disk([0.02, 0.02], 0.008) + disk([0.058, 0.016], 0.005)
domain box - channels
field T(x, y)
const k = 45, q = 2e6

-k*lap(T) = q
T = 20 on channels
dn(T) = 0 on box
