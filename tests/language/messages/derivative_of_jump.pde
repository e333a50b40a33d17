space x in [0, 1]
field u(x)
let k = 2 if x < 0.3 else 5
k*u_xx + k_x*u_x = 0

#> derivative_of_jump.pde:4:10: error: `k` jumps along `x`, so its derivative would lose the jump and be zero there
#>     k*u_xx + k_x*u_x = 0
#>              ^^^
#>   hint: differentiate the whole flux, as in `div(k*grad(u))`, or write the derivative of each piece
