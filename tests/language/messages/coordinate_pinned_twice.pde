space x in [0, 1]
time t in [0, 1]
field u(x, t)
u(0, t) = u(1, t) + x

#> coordinate_pinned_twice.pde:4:1: error: `x` is pinned to both 0 and 1, so a bare `x` could mean either
#>     u(0, t) = u(1, t) + x
#>     ^^^^^^^^^^^^^^^^^^^^^
#>   hint: write 0 or 1 in its place
