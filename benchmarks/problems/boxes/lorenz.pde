# The Lorenz system on its attractor, over about seven turns.
time t in [0, 5]
field x(t), y(t), z(t)
const sigma = 10, rho = 28, beta = 8/3

x' = sigma*(y - x)
y' = x*(rho - z) - y
z' = x*y - beta*z
x(0) = -8
y(0) = 7
z(0) = 27
