space x in [0, 1]
field u(x)
u'' = (1 - x)(1 + x)

#> bracket_before_bracket.pde:3:7: error: `(1 - x)` is not a function
#>     u'' = (1 - x)(1 + x)
#>           ^^^^^^^^^^^^^^
#>   hint: to multiply, write `(1 - x)*(1 + x)`
