space r in [1, 2], theta in [0, 2*pi] periodic
field u(r, theta)
lap(u) = 0

#> warning_polar_names.pde:3:1: warning: `lap` takes `r` and `theta` as Cartesian coordinates, not polar ones
#>     lap(u) = 0
#>     ^^^^^^
#>   hint: in polar coordinates, write `u_rr + u_r/r + diff(u, theta, 2)/r^2`
