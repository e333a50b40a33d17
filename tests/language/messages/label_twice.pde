space x in [0, 1]
field u(x)
end: u(0) = 0
end: u(1) = 0

#> label_twice.pde:4:1: error: the label `end` is already used on line 3
#>     end: u(1) = 0
#>     ^^^
#>   hint: rename one of them
