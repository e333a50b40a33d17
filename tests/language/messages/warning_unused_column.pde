time t in [0, 3]
field c(t)
data "readings.csv"

#> warning_unused_column.pde:3:6: warning: the column "conc2" names nothing in the spec that can be measured, and is not used
#>     data "readings.csv"
#>          ^^^^^^^^^^^^^^
#>   hint: to use it, add `with NAME = "conc2"`
