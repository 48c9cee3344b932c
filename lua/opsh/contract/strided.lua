-- What `run` is given for a slot that is not dense. It passes to C, and has the methods that make sense of strides.

local core = require "opsh.core.strided"
local tensors = require "opsh.core.tensor"

local strided = {}

---@class opsh.StridedState
---@field name string
---@field storage opsh.Tensor flat, gaps included
---@field strides integer[]
---@field like opsh.Tensor has its shape, dtype and LoD

local methods = {}

---@param buffer any
---@return opsh.StridedState
local function state_of(buffer)
  return core.state(buffer) or error("call a tensor's methods with a colon", 0)
end

for _, name in ipairs { "shape", "size", "rank", "numel", "dtype", "lengths", "offsets" } do
  methods[name] = function(buffer, ...)
    local like = state_of(buffer).like
    return like[name](like, ...)
  end
end

---@param axis integer
---@return integer
function methods:stride(axis)
  local state = state_of(self)
  state.like:size(axis)
  return state.strides[axis % #state.strides + 1]
end

---@param offset? integer
---@return opsh.Tensor
function methods:ptr(offset)
  return state_of(self).storage:ptr(offset)
end

---@return opsh.Tensor dense
function methods:copy()
  local state = state_of(self)
  return core.gather(state.storage, state.strides, state.like)
end

---@param state opsh.StridedState
---@param index integer[]
---@return integer
local function offset_of(state, index)
  state.like:get(table.unpack(index))
  local offset = 0
  for axis, stride in ipairs(state.strides) do
    offset = offset + index[axis] * stride
  end
  return offset
end

---@param ... integer
---@return any
function methods:get(...)
  local state = state_of(self)
  return state.storage:get(offset_of(state, { ... }))
end

---@param ... any the indices, then the value
function methods:set(...)
  local state, index = state_of(self), { ... }
  local value = table.remove(index)
  state.storage:set(offset_of(state, index), value)
end

---@param source any
---@return any self
function methods:assign(source)
  local state = state_of(self)
  local dense = tensors.empty(state.like:shape(), state.like:dtype())
  core.scatter(state.storage, state.strides, dense:assign(core.state(source) and source:copy() or source))
  return self
end

---@param buffer any
---@param what string
local function refuse(buffer, what)
  local name = state_of(buffer).name
  error(("%s is strided, and %s needs a dense tensor: use t.%s:copy()"):format(name, what, name), 0)
end

function core.metatable.__index(buffer, key)
  return methods[key] or refuse(buffer, ("`%s`"):format(key))
end

function core.metatable.__tostring(buffer)
  return ("%s with strides [%s]"):format(buffer:copy(), table.concat(state_of(buffer).strides, ", "))
end

for operation in ("add sub mul div pow unm"):gmatch "%a+" do
  core.metatable["__" .. operation] = function(a, b)
    refuse(core.state(a) and a or b, "arithmetic")
  end
end

---@param name string
---@param storage opsh.Tensor
---@param strides integer[]
---@param like opsh.Tensor
---@return any
function strided.new(name, storage, strides, like)
  return core.wrap(storage, { name = name, storage = storage, strides = strides, like = like })
end

return strided
