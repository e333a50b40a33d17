# A family of solutions: the temperature along a cooling fin, for every fin parameter m in one training.
space x in [0, 1]
vary m in [0.5, 10] log
field theta(x, m)

theta'' = m^2*theta
theta(0, m) = 1
theta'(1, m) = 0

exact theta = cosh(m*(1 - x))/cosh(m)
