space x in [0, 1]
time t in [0, 1]
field u(x, t)
u(t, x) = 1

#> swapped_arguments.pde:4:3: error: the arguments are out of order: `u` takes (x, t)
#>     u(t, x) = 1
#>       ^
#>   hint: did you mean `u(x, t)`?
