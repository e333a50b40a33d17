space x in [0, 1], y in [0, 1]
field u(x, y), v(x, y)
let U = [u, v]
domain ball([0, 0, 0], 1)

#> point_of_wrong_dimension.pde:4:13: error: expected a point [x, y], with one component for each space coordinate, not a vector of 3 components
#>     domain ball([0, 0, 0], 1)
#>                 ^^^^^^^^^
