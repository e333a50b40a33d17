space r in [0, 1] radial, z in [0, 1]
field u(r, z), w(r, z)
div([[u, w], [w, u]]) = 0

#> hoop_entry_unknown.pde:3:1: error: about a radial axis, `div` of a matrix needs its hoop entry, which a matrix written out lacks
#>     div([[u, w], [w, u]]) = 0
#>     ^^^^^^^^^^^^^^^^^^^^^
#>   hint: build the matrix from `grad`, `transpose` and `identity`, or write each component's equation
