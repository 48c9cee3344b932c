local group = ...

-- The shell that starts opsh counts against it.
group "start-up" "a process that does nothing" {
  opsh = [[assert(os.execute 'exec "$OPSH" -e return')]],
  setup = "import subprocess, sys",
  peers = { numpy = "subprocess.run([sys.executable, '-c', 'import numpy'], check=True)" },
  tolerance = false,
  budget = 10e-3,
}
