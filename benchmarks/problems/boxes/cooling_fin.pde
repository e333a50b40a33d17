# Half of a thick steel fin, heated through its base and cooled by water. No condition gives a value. SI units.
space x in [0, L], y in [0, b]
field T(x, y)
const L = 0.02, b = 0.004, k = 15, h = 800, q = 5e4, T_water = 293

lap(T) = 0
k*dn(T) = q on x = 0
dn(T) = 0 on y = 0
-k*dn(T) = h*(T - T_water) on x = L, y = b
