# A lightly damped pendulum, released above the horizontal, over thirteen swings.
time t in [0, 30]
field theta(t)
const g = 9.81, L = 1, damping = 0.05

theta'' + damping*theta' + g/L*sin(theta) = 0
theta(0) = 2
theta'(0) = 0
