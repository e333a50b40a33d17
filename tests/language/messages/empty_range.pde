space x in [2, 0]
field u(x)
u' = 1

#> empty_range.pde:1:13: error: the range of `x` is empty: its lower end, 2, must be below its upper end, 0
#>     space x in [2, 0]
#>                 ^
#>   hint: write `[0, 2]`
