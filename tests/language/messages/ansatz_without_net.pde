space x in [0, 1]
field u(x)
u' = 1
ansatz u = x

#> ansatz_without_net.pde:4:12: error: an ansatz must hold `net`, the network's output
#>     ansatz u = x
#>                ^
#>   hint: for example, `ansatz u = x*net`
