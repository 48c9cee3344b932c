---@meta opsh.core.radius

local radius = {}

---Runs the elementwise steps that lead to a node. See src/oracle/program.h.
---@param node table
---@param precision table
---@return opsh.Tensor value
---@return opsh.Tensor? radius nil if it is 0 throughout
---@return number largest_radius
---@return number cancelled see opsh.Node; 0 unless it is a product
function radius.evaluate(node, precision) end

---Reduces a node's elements along an axis, which is kept, without storing them. See src/oracle/folds.h.
---@param node table
---@param precision opsh.Precision
---@param kind "sum"|"cumsum"|"max"
---@param axis integer
---@param nested? number how many terms each term is a sum of
---@param extra? number more additions than there are nonzero terms
---@return opsh.Tensor value
---@return opsh.Tensor? radius nil if it is 0 throughout
---@return number largest_radius
---@return number magnitude the largest sum of magnitudes
function radius.fold(node, precision, kind, axis, nested, extra) end

---The matrix product of two nodes that are not empty. See src/oracle/product.h.
---@param left table
---@param right table
---@param precision opsh.Precision
---@return opsh.Tensor value
---@return opsh.Tensor radius
---@return number magnitude the largest sum of magnitudes
---@return boolean has_open_infinities a kernel may give anything where the value is not finite
function radius.multiply(left, right, precision) end

---The radii of sums whose terms have been added up; they take the place of the magnitudes.
---@param sums opsh.Tensor
---@param totals { magnitudes: opsh.Tensor, radii?: opsh.Tensor, counts?: opsh.Tensor, count?: number }
---@param precision opsh.Precision
---@return opsh.Tensor radii
function radius.of_totals(sums, totals, precision) end

---@param source opsh.Tensor
---@param most_steps number
---@return number? quantum the largest power of two that divides every finite element; nil if the grid is longer
---@return number magnitude
function radius.grid(source, most_steps) end

return radius
