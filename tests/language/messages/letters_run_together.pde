space x in [0, 1]
field u(x)
u'' = sin(πx)

#> letters_run_together.pde:3:11: error: `πx` is not declared
#>     u'' = sin(πx)
#>               ^^
#>   hint: did you mean `π*x`?
