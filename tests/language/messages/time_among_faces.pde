space x in [0, 1]
time t in [0, 1]
field u(x, t)
u = 0 on x = 0, t = 0

#> time_among_faces.pde:4:17: error: `t` cannot share a list with faces
#>     u = 0 on x = 0, t = 0
#>                     ^^^^^
#>   hint: each place of a list holds by itself; to mean both at once, pin the arguments, as in `u(0, 0)`
