space x in [0, 1]
field u(x)
vary nu in [1, 2]
u' = nu

#> vary_not_listed.pde:3:6: error: no field lists `nu`, so the solution could not vary with it
#>     vary nu in [1, 2]
#>          ^^
#>   hint: write `field u(x, nu)`, or make it a `const`
