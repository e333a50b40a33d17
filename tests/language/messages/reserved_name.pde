space x in [0, 1]
field u(x)
const data = 3

#> reserved_name.pde:3:7: error: `data` is a reserved word, and cannot stand here
#>     const data = 3
#>           ^^^^
#>   hint: choose another name
