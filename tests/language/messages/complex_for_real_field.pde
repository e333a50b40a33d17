space x in [0, 1]
field u(x)
u(0) = exp(1j)

#> complex_for_real_field.pde:3:1: error: a complex value is given to the real `u`
#>     u(0) = exp(1j)
#>     ^^^^^^^^^^^^^^
#>   hint: declare the field `complex`, or take `re`, `im` or `abs` of the value
