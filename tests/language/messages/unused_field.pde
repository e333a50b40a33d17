space x in [0, 1]
field u(x)
field w(x)
u' = 1

#> unused_field.pde:3:7: error: `w` appears in no equation and no data, so nothing determines it
#>     field w(x)
#>           ^
#>   hint: give it an equation, or remove it
