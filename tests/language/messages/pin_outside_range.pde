space x in [0, 1]
time t in [0, 1]
field u(x, t)
u(2, t) = 0

#> pin_outside_range.pde:4:1: error: x = 2 is outside the range of `x`, [0, 1]
#>     u(2, t) = 0
#>     ^^^^^^^
#>   hint: the range is declared on line 1
