describe("printing a tensor", function()
  it("lines up the points", function()
    assert.equal(
      "tensor([[ 1.  , -2.5 ],\n        [30.25,   inf]], dtype=float64, shape=[2, 2])",
      tostring(tensor { { 1, -2.5 }, { 30.25, math.huge } })
    )
  end)

  it("shows the dtype's own digits, and exponents for a wide range", function()
    assert.equal("tensor([0.1, 0.2], dtype=float16, shape=[2])", tostring(tensor({ 0.1, 0.2 }, "float16")))
    assert.equal("tensor([1.5e-09, 2.0e+00], dtype=float64, shape=[2])", tostring(tensor { 1.5e-9, 2 }))
    assert.equal("tensor(true, dtype=bool, shape=[])", tostring(tensor(true)))
    assert.equal("tensor([], dtype=int8, shape=[3, 0])", tostring(zeros({ 3, 0 }, "int8")))
  end)

  it("shortens and wraps", function()
    assert.equal(
      "tensor([   0,    1,    2, ..., 1998, 1999, 2000], dtype=int32, shape=[2001])",
      tostring(arange(2001, "int32"))
    )
    for line in tostring(arange(600):reshape { 2, 3, 100 } / 7):gmatch "[^\n]+" do
      assert.is_true(#line <= 80, line)
    end
    assert.is_true(#tostring(zeros { 4, 4, 4, 4, 4, 4, 4, 4, 4 }) < 30000)
  end)

  it("shows the LoD, and arrays", function()
    local text = "tensor([[97],\n        [98]], dtype=int64, shape=[2, 1], lengths=[[2, 0]])"
    assert.equal(text, tostring(tokens { "ab", "" }))
    assert.equal("array([" .. text:gsub("\n", "\n       ") .. "], length=1)", tostring(array { tokens { "ab", "" } }))
  end)
end)
