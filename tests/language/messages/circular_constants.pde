space x in [0, 1]
field u(x)
const a = 2*b, b = a + 1

#> circular_constants.pde:3:20: error: `a` depends on itself: a -> b -> a
#>     const a = 2*b, b = a + 1
#>                        ^
#>   hint: an unknown is a `field` with an equation
