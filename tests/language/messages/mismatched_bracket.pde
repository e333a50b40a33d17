space x in [0, 1)
field u(x)

#> mismatched_bracket.pde:1:12: error: this bracket is closed by a `)` on line 1, which does not match it
#>     space x in [0, 1)
#>                ^
#>   hint: close it with `]`
