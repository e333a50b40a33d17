space x in [0, 1]
time t in [0, 1]
field u(x, t)
u(0, t) = 1 on x = 1

#> pin_against_place.pde:4:1: error: the arguments put this at x = 0, but `on` puts it at x = 1
#>     u(0, t) = 1 on x = 1
#>     ^^^^^^^^^^^^^^^^^^^^
#>   hint: say where it holds in one way only
