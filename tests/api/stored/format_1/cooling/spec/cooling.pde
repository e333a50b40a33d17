# A fin of two metals, whose loss to the air is inferred
space x in [0, 1]
field T(x)
let k = 1 if x < 0.5 else 4
infer h = 1 in [0, inf]
data "readings.csv" noise 0.01
(k*T')' = h*T
T(0) = 1
T'(1) = 0
