space x in [0, 1]
field u(x)
const k = 1 + x

#> constant_that_varies.pde:3:11: error: a `const` must be a fixed number, but this depends on `x`
#>     const k = 1 + x
#>               ^^^^^
#>   hint: an expression that varies, an integral or a table's value can be named with `let`
