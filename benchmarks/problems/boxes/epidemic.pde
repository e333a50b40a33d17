# The rates of infection and recovery in a town, from a weekly count of the ill. Time is in days.
time t in [0, 84]
field S(t), I(t)
const N = 50000
infer beta = 1 in [0, inf]
infer gamma = 0.5 in [0, inf]
data "epidemic.csv"

S' = -beta*S*I/N
I' = beta*S*I/N - gamma*I
S(0) = N - 100
I(0) = 100

exact beta = 0.3
exact gamma = 0.1
