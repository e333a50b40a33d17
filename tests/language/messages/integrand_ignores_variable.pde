time t in [0, 3]
field c(t)
c' = integral(c, s, 0, t)

#> integrand_ignores_variable.pde:3:15: error: the field `c` does not use the integration variable `s`
#>     c' = integral(c, s, 0, t)
#>                   ^
#>   hint: write `c(s)` to integrate it, or take it out of the integral
