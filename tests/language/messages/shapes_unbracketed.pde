space x in [0, 1], y in [0, 1]
field u(x, y), v(x, y)
let U = [u, v]
domain box - disk([0, 0], 0.5) & disk([1, 1], 1)

#> shapes_unbracketed.pde:4:8: error: `&` beside `+` or `-` could mean two things
#>     domain box - disk([0, 0], 0.5) & disk([1, 1], 1)
#>            ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
#>   hint: bracket it: `(A + B) & C` or `A + (B & C)`
