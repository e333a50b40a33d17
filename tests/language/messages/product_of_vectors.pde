space x in [0, 1], y in [0, 1]
field u(x, y), v(x, y)
let U = [u, v]
U*U = 0

#> product_of_vectors.pde:4:1: error: the product of a vector of 2 components and a vector of 2 components could mean two things
#>     U*U = 0
#>     ^^^
#>   hint: write `dot(A, B)` or `cross(A, B)`
