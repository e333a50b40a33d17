space x in [0, 1]
field u(x)
u'' = sin(pi*(1 - x)
u(0) = 0

#> unclosed_bracket.pde:3:10: error: this bracket is never closed by a `)`
#>     u'' = sin(pi*(1 - x)
#>              ^
