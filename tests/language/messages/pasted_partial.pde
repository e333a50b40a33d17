space x in [0, 1]
time t in [0, 1]
field u(x, t)
∂u/∂t = 1

#> pasted_partial.pde:4:1: error: unexpected character `∂`
#>     ∂u/∂t = 1
#>     ^
#>   hint: write a derivative as `u_x` or `diff(u, x)`
