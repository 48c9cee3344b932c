-- C prototypes. A refusal is one line; what is accepted can be bound, and means the same once it is spelt out again.

local core = require "opsh.core.native"
local parse = require("opsh.native.prototype").parse

local TYPEDEFS = { idx = "unsigned long", real = "float", plan_t = "struct plan *", API = "", loop = "loop" }

local libm = require("opsh.native.loader").open("libm.so.6").handle

local function meaning(name, result, parameters)
  local parts = { name }
  for _, parameter in ipairs { result, table.unpack(parameters) } do
    local is_const = parameter.const and parameter.passing ~= "value"
    parts[#parts + 1] = ("%s %s %s"):format(parameter.passing, is_const or false, table.concat(parameter.dtypes, "|"))
  end
  return table.concat(parts, ", ")
end

local function spell(name, result, parameters)
  local declarations = {}
  for i, parameter in ipairs(parameters) do
    declarations[i] = ("%s p%d"):format(parameter.type, i)
  end
  return ("%s %s(%s);"):format(result.type, name, table.concat(declarations, ", "))
end

local function try(input)
  local ok, name, result, parameters = pcall(parse, input, TYPEDEFS)
  if not ok then
    assert(not (name:find "^%[opsh" or name:find "\n" or name:find "stack" or name:find "memory"), name)
    return (name:gsub("'.*", ""):gsub("^a .* cannot be passed", "cannot be passed"))
  end
  assert(name:find "^[%a_][%w_]*$", "the name is no identifier")
  local again = spell(name, result, parameters)
  assert(meaning(parse(again)) == meaning(name, result, parameters), "it means something else as " .. again)
  -- The function is never called, so any symbol will do.
  local is_bound, bound = pcall(core.bind, libm, "cos", result, parameters)
  assert(is_bound and bound or tostring(bound):find "more than %d+ parameters", bound)
end

return {
  suffix = ".h",
  try = try,
  -- stylua: ignore
  words = {
    " const ", " unsigned ", " long ", " signed ", " void ", " char ", " double ", " struct ", " enum ", " _Complex ",
    " half ", " idx ", " plan_t ", " loop ", "*", "&", "(", ")", "[", "]", "[]", "[[", ",", ";", "...", "/*", "*/",
    "//", "\r\n", ", int x", "__attribute__((", '"C"', "\u{a0}",
  },
  seeds = {
    "void f(void);",
    'extern "C" API size_t f(const float *__restrict a, float const* const restrict, double *const b);',
    "/* a (b) */ unsigned f(unsigned char a, // x, y\r\n long unsigned int b, signed c, short int, long long)",
    "__attribute__((nonnull(1), hot)) void *f(const int64_t s[static 4], float m[4][N], float (*p)[4]) __THROW;",
    "[[nodiscard]] const char *f(const char *s, signed char c, enum mode m, struct plan *p, _Bool b)",
    "plan_t f(idx n, const real *x, const _Float16 *h, uint16_t **rows, int half)",
  },
}
