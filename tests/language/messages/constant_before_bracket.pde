space x in [0, 1]
field u(x)
const k = 2
u'' = k(1 - x)

#> constant_before_bracket.pde:4:7: error: `k` is not a function
#>     u'' = k(1 - x)
#>           ^^^^^^^^
#>   hint: to multiply, write `k*(1 - x)`
