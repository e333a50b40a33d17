# An unknown function: the reaction rate k(x), from the concentration at eight sensors.
space x in [0, 1]
field u(x), k(x)
const lambda = 0.01
data "data/reaction_rate.csv"

lambda*u'' - k*u = sin(2*pi*x)
u(0) = u(1) = 0

exact k = 0.1 + exp(-(x - 0.5)^2/(2*0.15^2))
reference "data/reaction_rate_reference.csv"
