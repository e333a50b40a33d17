space x in [0, 1]
time t in [0, 1]
field u(x, t)
u_t = u_xx +
u(x, 0) = 1

#> trailing_operator.pde:4:12: error: this trailing `+` continues the line into the next equation, making one chain of the two
#>     u_t = u_xx +
#>                ^
#>   hint: remove the `+` to keep two statements, or bracket the member to keep one chain
