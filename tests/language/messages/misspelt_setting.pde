space x in [0, 1]
field u(x)
u' = 1
set tolerence = 1e-3

#> misspelt_setting.pde:4:5: error: `tolerence` is not a setting
#>     set tolerence = 1e-3
#>         ^^^^^^^^^
#>   hint: did you mean `tolerance`?
