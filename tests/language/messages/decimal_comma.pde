space x in [0, 1]
field u(x)
const k = 0,5

#> decimal_comma.pde:3:13: error: unexpected `5` after `,`
#>     const k = 0,5
#>                 ^
#>   hint: write decimals with a point, as in `0.5`
