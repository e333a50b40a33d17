space x in [0, 1]
time t in [0, 1]
field u(x, t)
u_t = u_xx
    + u^2

#> leading_operator.pde:5:5: error: this line has no `=`
#>         + u^2
#>         ^
#>   hint: to continue the line above, end that one with the `+`
