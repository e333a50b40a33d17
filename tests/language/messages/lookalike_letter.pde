space x in [0, 1]
field u(x)
const μ = 1
µ*u'' = 1

#> lookalike_letter.pde:4:1: error: `µ` is not declared
#>     µ*u'' = 1
#>     ^
#>   hint: did you mean `μ`?
