-- C prototypes. A refusal is one line in the user's terms. What is accepted can be bound, and agrees with itself.

local probe = require "opsh.native.probe"
local prototype = require "opsh.native.prototype"
local types = require "opsh.core.types"

local TYPEDEFS = { idx = "unsigned long", real = "float", plan_t = "struct plan *", API = "", loop = "loop" }

local libm = native.load "libm.so.6"

local function try(input)
  local ok, message = pcall(libm.fn, libm, input, TYPEDEFS)
  -- The function is never called, and need not be there.
  if not ok and not message:find "has no symbol" then
    local cause = message:match "cannot use the prototype '.*': (.*)"
    assert(cause and not cause:find "\n" and not cause:find "opsh", message)
    return (cause:gsub("'.*", ""):gsub("‘.*", ""):gsub(", a .* cannot be passed", " cannot be passed"))
  end
  local read = prototype.read(input, TYPEDEFS, function() end)
  local signature = assert(probe.ask(nil, read.code)).signatures.pasted
  assert(read.name:find "^[%a_][%w_]*$", "the name is no identifier")
  assert(not types.contradiction(signature, signature), "it contradicts itself")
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
    "float complex f(int (*compare)(const void *a, const void *b), double _Complex z)",
    "plan_t f(idx n, const real *x, const _Float16 *h, uint16_t **rows, int half)",
  },
}
