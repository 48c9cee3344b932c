---@meta opsh.core.guard

local guard = {}

---@param placement "start"|"end"|"misaligned"
---@param poison integer the byte that fills outputs, margins, the stack and fresh heap blocks
---@param alignment? integer in bytes
---@param misaligned? integer the one buffer to misalign, from 0; by default all
---@param pauses? boolean the kernel's threads pause often, so that they overlap
function guard.begin(placement, poison, alignment, misaligned, pauses) end

---With strides, this and `output` give the flat storage.
---@param name string
---@param source opsh.Tensor
---@param is_protected? boolean a write faults, even if it is undone later
---@param alignment? integer by default the call's
---@param overread? integer readable bytes after the end
---@param strides? integer[]
---@return opsh.Tensor copy
function guard.input(name, source, is_protected, alignment, overread, strides) end

---@param name string
---@param like opsh.Tensor
---@param has_values? boolean it starts as a copy of `like`, and not as poison
---@param alignment? integer
---@param overread? integer
---@param strides? integer[]
---@return opsh.Tensor
function guard.output(name, like, has_values, alignment, overread, strides) end

---A poisoned tensor for a kernel's own use, guarded during a guarded call.
---@param shape opsh.Shape
---@param dtype? string by default "uint8"
---@param alignment? integer in bytes
---@return opsh.Tensor
function guard.scratch(shape, dtype, alignment) end

---@param is_timing boolean scratch is left unpoisoned, which would be timed
function guard.set_timing(is_timing) end

---Sets the number of OpenMP's threads, if one is given.
---@param count? integer
---@return integer? previous nil unless a user's library uses OpenMP
function guard.threads(count) end

---@return boolean whether a user's library has started a thread in this process
function guard.has_threads() end

---@return string? fault a write to a margin, a gap or an input
function guard.finish() end

---@return boolean
function guard.is_open() end

---What guarded C calls have allocated, less what they have freed. It is counted only under AddressSanitizer.
---@return integer
function guard.kept_bytes() end

return guard
