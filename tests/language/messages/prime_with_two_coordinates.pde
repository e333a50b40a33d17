space x in [0, 1]
time t in [0, 1]
field u(x, t)
u' = 1

#> prime_with_two_coordinates.pde:4:1: error: a prime needs exactly one coordinate, and `u` has 2
#>     u' = 1
#>     ^^
#>   hint: write `diff(u, x)` or `diff(u, t)`
