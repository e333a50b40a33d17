space x in [0, 1]
field u(x)
u'' = 1 where u > 0

#> where_on_field.pde:3:15: error: `where` can compare only coordinates and constants
#>     u'' = 1 where u > 0
#>                   ^^^^^
#>   hint: for a term that switches with the solution, write `(A if CONDITION else B)`
