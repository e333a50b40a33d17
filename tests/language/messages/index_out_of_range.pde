space x in [0, 1], y in [0, 1]
field u(x, y), v(x, y)
let U = [u, v]
U[2] = 0

#> index_out_of_range.pde:4:3: error: the index 2 is out of range for a vector of 2 components
#>     U[2] = 0
#>       ^
#>   hint: indices run from 0 to 1
