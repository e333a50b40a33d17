space x in [0, 1]
time t in [0, 1]
field u(x, t)
u_t = 2 if x > 0.25 else 0 + u_xx

#> conditional_before_sum.pde:4:26: error: a conditional beside a `+` or `-` could mean two things, and needs brackets
#>     u_t = 2 if x > 0.25 else 0 + u_xx
#>                              ^^^^^^^^
#>   hint: write `(2 if x > 0.25 else 0 + u_xx)` to switch the whole side, or `(2 if x > 0.25 else 0) + ...` for one term
