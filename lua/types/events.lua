---@meta
-- What a run tells reporters and the history.

---@alias opsh.Status "passed"|"failed"|"skipped"|"inconclusive"

---@class opsh.Run
---@field paths string[] the specs and folders, as given
---@field total integer how many cases will be reported
---@field may_grow? boolean results may follow them, for kernels that never ran
---@field seed integer
---@field isa string
---@field threads integer
---@field shard? { index: integer, count: integer }
---@field database string the golden database's path

---One case. Its status is the worst of its outcomes'.
---@class opsh.Result
---@field id string "OPERATOR/KIND/NAME"
---@field op string
---@field kind string
---@field name string
---@field file string
---@field line integer
---@field status opsh.Status
---@field seconds number
---@field outcomes opsh.Outcome[] one per kernel; a case that runs no kernel has one, without `kernel`

---@class opsh.Outcome
---@field kernel? string
---@field status opsh.Status
---@field lines? string[] why it did not pass; the first line is the summary
---@field note? string a few lines worth showing even on a pass, such as a sweep's counts
---@field printed? string what the case wrote to its standard output and error; any bytes
---@field replay? string the shell command that runs it again, unless it passed
---@field worst_error? number the largest absolute error; may be infinite
---@field tolerance_used? number the largest error as a share of its tolerance; may be infinite
---@field heat? opsh.Heat where the errors of a failed comparison lie
---@field timing? opsh.Timing
---@field coverage? opsh.Lines of the kernel's source, after a sweep

---An output seen as a matrix (its last axis across, the others down) and pooled to at most 32 by 64 cells.
---@class opsh.Heat
---@field slot string
---@field shape integer[]
---@field rows integer
---@field columns integer
---@field cells number[] row-major; each is the largest share of the tolerance used there, above 1 if wrong

---@class opsh.Timing
---@field median number seconds per call
---@field spread number the median absolute deviation, as a share of the median
---@field bytes_per_second number
---@field baseline? number seconds per call of the baseline, or of the `against` kernel
---@field against? string
---@field ratio? number to the baseline
---@field limit? number

---@class opsh.Summary
---@field passed integer
---@field failed integer
---@field skipped integer
---@field inconclusive integer
---@field seconds number
---@field results opsh.Result[]

---@class opsh.Progress
---@field done integer cases
---@field running? { id: string, kernel?: string, steps: integer, share?: number } a long case, and how far it has come

---Results arrive in the specs' order. A reporter that cannot write raises a problem.
---@class opsh.Reporter
---@field start? fun(run: opsh.Run)
---@field result? fun(result: opsh.Result)
---@field progress? fun(progress: opsh.Progress)
---@field finish? fun(summary: opsh.Summary)
