space x in [0, 1]
time t in [0, 1]
field u(x, t)
const u_x = 2

#> name_reads_as_derivative.pde:4:7: error: `u_x` could also be read as a derivative of `u`
#>     const u_x = 2
#>           ^^^
#>   hint: choose another name, such as `ux`
