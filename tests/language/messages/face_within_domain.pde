space x in [0, 1], y in [0, 1]
field u(x, y), v(x, y)
let U = [u, v]
U = 0 on x = 0.5

#> face_within_domain.pde:4:10: error: `x = 0.5` is not a face: no part of the boundary lies there
#>     U = 0 on x = 0.5
#>              ^^^^^^^
#>   hint: for a condition within the domain, give `0.5` as the field's argument
