space x in [0, 1]
field u(x)
u'' == 1

#> double_equals.pde:3:6: error: unexpected `=` after `=`
#>     u'' == 1
#>          ^
#>   hint: an equation has one `=`, and a condition compares with `<`, `<=`, `>` or `>=`
