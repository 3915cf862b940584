-- Prints the problem of so many queens, for a solver.
local count = math.max(4, math.tointeger(...))
local columns, up, down = {}, {}, {}
for row = 1, count do
    print(("(declare-const q%d Int) (assert (<= 1 q%d %d))"):format(row, row, count))
    columns[row], up[row], down[row] = "q" .. row, ("(+ q%d %d)"):format(row, row), ("(- q%d %d)"):format(row, row)
end
for _, line in ipairs {columns, up, down} do
    print("(assert (distinct " .. table.concat(line, " ") .. "))")
end
print("(check-sat)")
