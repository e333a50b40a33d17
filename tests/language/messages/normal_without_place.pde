space x in [0, 1], y in [0, 1]
field u(x, y), v(x, y)
let U = [u, v]
dot(U, normal) = 0

#> normal_without_place.pde:4:1: error: `dn` and `normal` exist only on a boundary, and no place is given
#>     dot(U, normal) = 0
#>     ^^^^^^^^^^^^^^^^^^
#>   hint: write `... on boundary`
