space x in [0, 1]
field u(x)
const a = 0
u'' = log(a)

#> logarithm_of_zero.pde:4:7: error: this value is infinite or undefined
#>     u'' = log(a)
#>           ^^^^^^
#>   hint: look for a division by zero, or `log(0)`
