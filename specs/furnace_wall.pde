# A coefficient from a table: a wall whose conductivity rises with its temperature. Metres and °C.
space x in [0, L]
field T(x)
const L = 0.2
let k(T) = table("data/conductivity.csv")

(k(T)*T')' = 0
T(0) = 0
T(L) = 500

exact T = 500*(sqrt(1 + 3*x/L) - 1)
