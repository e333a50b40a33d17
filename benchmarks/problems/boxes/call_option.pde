# Black-Scholes: a European call, solved backwards from its kinked payoff.
space S in [0, 300]
time  t in [0, T]
field V(S, t)
const K = 100, T = 1, r = 0.05, sigma = 0.2

V_t + sigma^2/2*S^2*V_SS + r*S*V_S - r*V = 0
V(S, T) = max(S - K, 0)
V(0, t) = 0
V(300, t) = 300 - K*exp(-r*(T - t))
