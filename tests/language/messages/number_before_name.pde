space x in [0, 1]
field u(x)
u'' = 3x

#> number_before_name.pde:3:8: error: an operator is missing between `3` and `x`
#>     u'' = 3x
#>            ^
#>   hint: to multiply, write `3*x`
