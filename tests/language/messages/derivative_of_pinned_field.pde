space x in [0, 1]
time t in [0, 1]
field u(x, t)
diff(u(0, t), x) = 0

#> derivative_of_pinned_field.pde:4:1: error: `u(0, t)` does not depend on `x`, so this derivative would be identically zero
#>     diff(u(0, t), x) = 0
#>     ^^^^^^^^^^^^^^^^
#>   hint: differentiate first and give the arguments after, as in `u_x(...)`; or write 0
