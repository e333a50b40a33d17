space x in [0, 1]
field u(x)
infer k = 1
u' = 1

#> unused_inferred.pde:3:7: error: `k` appears in no equation and no data, so nothing determines it
#>     infer k = 1
#>           ^
#>   hint: give it an equation, or remove it
