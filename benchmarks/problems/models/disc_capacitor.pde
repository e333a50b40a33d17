# Love's integral equation for the charge on two coaxial discs, a distance `gap` apart.
space x in [-1, 1]
field f(x)
const gap = 0.3

f - integral(gap/pi*f(s)/(gap^2 + (x - s)^2), s, -1, 1) = 1
