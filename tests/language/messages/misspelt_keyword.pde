space x in [0, 1]
feild u(x)

#> misspelt_keyword.pde:2:1: error: unknown statement `feild`
#>     feild u(x)
#>     ^^^^^
#>   hint: did you mean `field`?
