---@meta opsh.core.radius

local radius = {}

---Runs the elementwise steps that lead to a node. See src/oracle/program.h.
---@param node table
---@param shape integer[]
---@param precision table
---@return opsh.Tensor value
---@return opsh.Tensor? radius nil if it is 0 throughout
function radius.evaluate(node, shape, precision) end

---The radii of sums along one axis. See src/oracle/sums.h.
---@param sums opsh.Tensor
---@param summation { terms: opsh.Tensor, radii?: opsh.Tensor, axis: integer, [string]: any }
---@param precision opsh.Precision
---@return opsh.Tensor radii
---@return number magnitude the largest sum of magnitudes
function radius.along_axis(sums, summation, precision) end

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
