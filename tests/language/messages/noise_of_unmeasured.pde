time t in [0, 3]
field c(t)
data "readings.csv" noise u = 0.1

#> noise_of_unmeasured.pde:3:27: error: `u` is not measured in this table
#>     data "readings.csv" noise u = 0.1
#>                               ^
#>   hint: it measures c
