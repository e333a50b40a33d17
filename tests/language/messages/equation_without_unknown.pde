space x in [0, 1]
field u(x)
const k = 1
k = 2

#> equation_without_unknown.pde:4:1: error: this equation has no unknown in it
#>     k = 2
#>     ^^^^^
#>   hint: an equation holds a field or an inferred constant; a name is defined with `const` or `let`
