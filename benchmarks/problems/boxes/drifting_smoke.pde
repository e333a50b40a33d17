# A cloud of smoke drifts, spreads and settles over ten kilometres in an hour. SI units.
space x in [0, 1e4], y in [-3e3, 3e3]
time  t in [0, 3600]
field c(x, y, t)
const K = 50, settling = 1e-4, peak = 2e-7, radius = 600
let wind = [1.5, 0.2]
let spread = radius^2 + 2*K*t
let cloud = peak*radius^2/spread*exp(-((x - 2000 - wind[0]*t)^2 + (y - wind[1]*t)^2)/(2*spread) - settling*t)

c_t + dot(wind, grad(c)) = K*lap(c) - settling*c
c = cloud on t = 0
c = cloud on boundary

exact c = cloud
