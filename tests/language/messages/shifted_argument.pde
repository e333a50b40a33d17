space x in [0, 1]
time t in [0, 1]
field u(x, t)
u_t = u(x, t - 1)

#> shifted_argument.pde:4:12: error: `u` cannot take `t - 1` as its argument for `t`
#>     u_t = u(x, t - 1)
#>                ^^^^^
#>   hint: an argument is that position's own coordinate, a constant, or built from an integration variable
