space x in [0, 1]
field u(x)
const sigma = 1
u'' = simga

#> misspelt_name.pde:4:7: error: `simga` is not declared
#>     u'' = simga
#>           ^^^^^
#>   hint: did you mean `sigma`?
