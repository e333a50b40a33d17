space x in [0, 1], y in [0, 1]
field u(x, y), v(x, y)
let U = [u, v]
let k = 2 if inside(disk([0, 0], 0.5)) else 5
dot(grad(k), grad(u)) = v

#> gradient_of_jump.pde:5:5: error: `k` jumps along `x`, so its derivative would lose the jump and be zero there
#>     dot(grad(k), grad(u)) = v
#>         ^^^^^^^
#>   hint: differentiate the whole flux, as in `div(k*grad(u))`, or write the derivative of each piece
