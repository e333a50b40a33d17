space x in [0, 1]
time t in [0, 1]
field u(x, t)
u_t = u_xx + 2 if x > 0.25 else 0

#> conditional_beside_sum.pde:4:7: error: a conditional beside a `+` or `-` could mean two things, and needs brackets
#>     u_t = u_xx + 2 if x > 0.25 else 0
#>           ^^^^^^^^
#>   hint: write `(u_xx + 2 if x > 0.25 else 0)` to switch the whole side, or `... + (2 if x > 0.25 else 0)` for one term
