space x in [0, 1]
time t in [0, 1]
field u(x, t)
u_t = D*u_xx -
const D = 1

#> trailing_operator_before_declaration.pde:4:14: error: the statement ends with `-`
#>     u_t = D*u_xx -
#>                  ^
#>   hint: finish it, or remove that
