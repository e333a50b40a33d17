time t in [0, 3]
field c(t)
c' = integral(c(s), s, 0, 4)

#> integral_past_range.pde:3:27: error: t = 4 is outside the range of `t`, [0, 3]
#>     c' = integral(c(s), s, 0, 4)
#>                               ^
#>   hint: the range is declared on line 1
