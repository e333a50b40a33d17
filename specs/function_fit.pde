# A function fitted to its values and slopes at 15 points; there is no equation.
space x in [0, 1]
field u(x)
data "data/function_fit.csv"

exact u = -(1.4 - 3*x)*sin(18*x)
