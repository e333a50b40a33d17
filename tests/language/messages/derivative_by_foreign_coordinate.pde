space x in [0, 1]
time t in [0, 1]
field u(x, t)
field m(t)
m_x = u

#> derivative_by_foreign_coordinate.pde:5:1: error: `m` does not depend on `x`, so this derivative would be identically zero
#>     m_x = u
#>     ^^^
#>   hint: differentiate by `t`, or write 0
