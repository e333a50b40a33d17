time t in [0, 3]
field c(t)
data "readings.csv" with c = "Concentration"

#> column_missing.pde:3:30: error: `readings.csv` has no column `Concentration`
#>     data "readings.csv" with c = "Concentration"
#>                                  ^^^^^^^^^^^^^^^
#>   hint: its columns are "t", "c", "conc2"
