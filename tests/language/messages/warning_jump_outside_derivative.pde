space x in [0, 1], y in [0, 1]
field u(x, y), v(x, y)
let U = [u, v]
let k = 1 if y < 0.5 else 9
k*lap(u) = v

#> warning_jump_outside_derivative.pde:5:1: warning: a coefficient jumps outside the derivative, so the slope is continuous there and the flux is not
#>     k*lap(u) = v
#>     ^^^^^^^^^^^^
#>   hint: for a continuous flux, write `div(k*grad(u))`
