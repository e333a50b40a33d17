space x in [0, 1]
time t in [0, 1]
field u(x, t)
let loss = u^4
u_x(1, t) = -loss

#> bare_field_through_let.pde:5:14: error: a bare `u`, in `loss`, beside a pinned field could mean two things
#>     u_x(1, t) = -loss
#>                  ^^^^
#>   hint: write `u(1, t)` for that place, or `u(x, t)` for everywhere
