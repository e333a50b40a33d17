# Heat flows past a fibre that conducts twenty times better than the resin around it.
space x in [-1, 1], y in [-1, 1]
field T(x, y)
const a = 0.4, k_fibre = 20, contrast = (k_fibre - 1)/(k_fibre + 1)
shape fibre = disk([0, 0], a)
let k = k_fibre if inside(fibre) else 1
let outer = x*(1 - contrast*a^2/(x^2 + y^2))

div(k*grad(T)) = 0
T = outer on boundary

exact T = ((1 - contrast)*x) if inside(fibre) else outer
