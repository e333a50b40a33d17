space x in [0, 1], y in [0, 1]
field u(x, y), v(x, y)
let U = [u, v]
U = 0 on boundry

#> misspelt_place.pde:4:10: error: `boundry` is not declared
#>     U = 0 on boundry
#>              ^^^^^^^
#>   hint: did you mean `boundary`?
