space x in [0, 1], y in [0, 1]
field u(x, y), v(x, y)
let U = [u, v]
U + u = 0

#> vector_plus_scalar.pde:4:1: error: the shapes differ: a vector of 2 components and a scalar
#>     U + u = 0
#>     ^^^^^
#>   hint: give every component, as in `[p, 0]`, or take one, as in `U[0]`
