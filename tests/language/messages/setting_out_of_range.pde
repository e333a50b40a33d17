space x in [0, 1]
field u(x)
u' = 1
set width = 0

#> setting_out_of_range.pde:4:13: error: `width` must be a whole number from 1 to 1,024, not `0`
#>     set width = 0
#>                 ^
