space x in [0, 1]
field u(x)
infer k = -1 in [0, inf]
u' = k

#> guess_outside_bounds.pde:3:11: error: the starting guess -1 is outside the bounds [0, inf]
#>     infer k = -1 in [0, inf]
#>               ^^
