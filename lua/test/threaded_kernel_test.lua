-- Users' kernels that start threads. Workers are forks, which thread pools do not survive unaided.

local shell = require "shell"
local specs = require "specs"

local SWEEP = 'sweep "all" { largest = 9 }'
local OPENMP = [[_Pragma("omp parallel for num_threads(3) schedule(static)")
  for (long i = 0; i < n; i++) { %s y[i] = 2 * x[i]; }]]
local DIRECT_CALL = 'twice(ones(9, "float32"), ones(9, "float32"), 9) '

local function run(command, spec, files)
  local folder <close> = shell.folder(files)
  folder:write("a.lua", spec)
  -- Threads that spin would make these tests slow on a busy machine.
  return folder:sh("OMP_WAIT_POLICY=passive KERNEL_FLAGS='-fopenmp -pthread' " .. command)
end

describe("a kernel with OpenMP", function()
  it("passes a sweep, even if its threads ran before the fork", function()
    specs.expect(0, { "1 passed" }, run("opsh a.lua", specs.doubling(OPENMP:format "", DIRECT_CALL .. SWEEP)))
  end)

  it("is called through `ops` and directly, in turns", function()
    local through_ops = 'print(ops.twice(ones(9, "float32") * i, { kernel = "mine" }):sum())'
    local script, files =
      specs.doubling(OPENMP:format "", ("for i = 1, 2 do %s end"):format(DIRECT_CALL .. through_ops))
    specs.expect(0, { "18.0\n36.0\n" }, run("opsh run a.lua", script:gsub('spec "twice"', ""), files))
  end)

  it("leaves no pin behind under OMP_PROC_BIND", function()
    local allowed = 'print(io.open("/proc/self/status"):read("a"):match "Cpus_allowed_list:%s*(%S+)")\n'
    local script, files = specs.doubling(OPENMP:format "", DIRECT_CALL .. allowed)
    local _, output = run("OMP_PROC_BIND=true opsh run a.lua", allowed .. script:gsub('spec "twice"', ""), files)
    assert.equal(output:match("^[%d,-]+\n"):rep(2), output)
  end)

  it("is caught when another thread strays, with its own frames only", function()
    local spec, files = specs.doubling(OPENMP:format "if (i == n - 1) (void)((volatile float *)x)[n];")
    local output =
      specs.expect(1, { "1 element (4 bytes) past the end of X", "at k.c:" }, run("opsh a.lua", spec, files))
    assert.falsy(output:find "libg?omp")
  end)
end)

describe("a kernel with a pool of its own", function()
  local POOL = [[
    #include <pthread.h>
    static pthread_barrier_t both;
    static struct { float *x, *y; long n; } job;
    static void *serve(void *unused) {
      for (;;) {
        pthread_barrier_wait(&both);
        for (long i = 0; i < job.n; i++) job.y[i] = 2 * job.x[i];
        pthread_barrier_wait(&both);
      }
    }
    void twice(float *x, float *y, long n) {
      static pthread_t thread;
      if (!thread) pthread_barrier_init(&both, 0, 2), pthread_create(&thread, 0, serve, 0);
      job.x = x, job.y = y, job.n = n;
      pthread_barrier_wait(&both);
      pthread_barrier_wait(&both);
    }]]

  it("passes a sweep", function()
    specs.expect(0, { "1 passed" }, run("opsh a.lua", specs.doubling("", SWEEP), { ["k.c"] = POOL }))
  end)
end)

describe("a kernel that starts a thread for each call", function()
  local HALVES = [[
    #include <pthread.h>
    struct half { float *x, *y; long n; };
    static void *run(void *given) {
      struct half *half = given;
      %s volatile float held;
      for (long i = 0; i < half->n; i++) {
        held = half->x[i];
        for (volatile int wait = 0; wait < 200; wait++) continue;
        half->y[i] = 2 * held;
      }
      return 0;
    }
    void twice(float *x, float *y, long n) {
      pthread_t thread;
      pthread_create(&thread, 0, run, &(struct half){ x, y, n / 2 });
      run(&(struct half){ x + n / 2, y + n / 2, n - n / 2 });
      pthread_join(thread, 0);
    }]]
  local CASE = 'forward "f" { inputs = { X = randn({ 4000 }, "float32") } }'

  it("is caught in a race even on one core, and passes without it", function()
    local command = "taskset -c $(taskset -cp $$ | grep -o '[0-9]*$') opsh a.lua"
    specs.expect(1, { "threads race" }, run(command, specs.doubling("", CASE), { ["k.c"] = HALVES:format "static" }))
    specs.expect(0, { "1 passed" }, run(command, specs.doubling("", CASE), { ["k.c"] = HALVES:format "" }))
  end)
end)
