space x in [0, 1]
field u(x)
const k = 1
let k = x

#> declared_twice.pde:4:5: error: `k` is declared twice: it is already a constant on line 3
#>     let k = x
#>         ^
#>   hint: remove or rename one of them
