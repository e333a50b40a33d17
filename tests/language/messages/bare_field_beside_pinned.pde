space x in [0, 1]
time t in [0, 1]
field u(x, t)
u_x(0, t) = 3*u

#> bare_field_beside_pinned.pde:4:15: error: a bare `u` beside a pinned field could mean two things
#>     u_x(0, t) = 3*u
#>                   ^
#>   hint: write `u(0, t)` for that place, or `u(x, t)` for everywhere
