space x in [0, 1]
time t in [0, 1]
field u(x, t)
u(0) = 1

#> missing_argument.pde:4:1: error: `u` takes 2 arguments, for x, t, but has 1 here
#>     u(0) = 1
#>     ^^^^
#>   hint: write `u(0, t)`
