space x in [0, 1]
field u(x)
const a = 0.3, b = 3*0.1
u'' = 1/(a - b)

#> division_by_zero.pde:4:9: error: division by zero
#>     u'' = 1/(a - b)
#>             ^^^^^^^
#>   hint: with the constants as declared, the divisor comes to 0
