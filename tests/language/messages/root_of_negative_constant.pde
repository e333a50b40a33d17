space x in [0, 1]
field u(x)
const a = 1, b = 2
u'' = sqrt(a - b)

#> root_of_negative_constant.pde:4:7: error: this is not a real number: it comes to 0+1j
#>     u'' = sqrt(a - b)
#>           ^^^^^^^^^^^
#>   hint: check the signs; where a complex number is meant, write it with `1j`
