std = "lua54"
max_line_length = 120
-- `not (x < y)` is how this code lets NaN through.
ignore = { "581" }

stds.opsh = {
  read_globals = {
    "tensor", "zeros", "ones", "full", "eye", "arange", "rand", "randn", "randint", "seed", "tokens", "array",
    "clock", "where", "concat", "ops", "allclose", "gradcheck", "help", "native", "python", "kernel", "operator", "fail",
    "spec", "forward", "gradient", "raises", "infers", "golden", "sweep", "timing", "test",
    "timeit", "heatmap", "diff", "format", "formats", "scratch",
  },
}

files["lua/types"] = { unused_args = false, ignore = { "241" } } -- a class is only declared
files["spec"] = { std = "+opsh" }
files["tools"] = { std = "+opsh" }
files["lua/test"] = { std = "+busted+opsh" }
