space x in [0, 1]
field u(x)
u'' = sum(2j*x, j, 1, 3)

#> imaginary_or_product.pde:3:11: error: `2j` could mean two things, since `j` is a name here
#>     u'' = sum(2j*x, j, 1, 3)
#>               ^^
#>   hint: write `2*j` for the product, or `2*1j` for the imaginary number
