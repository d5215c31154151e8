-- Run by test_real_clients.py. Prints the buffer's diagnostics, as one line of JSON, whenever they change.
local function tell(value)
  io.stdout:write(vim.json.encode(value), "\n")
  io.stdout:flush()
end

local last = "{}"
vim.api.nvim_create_autocmd("DiagnosticChanged", {
  callback = vim.schedule_wrap(function()
    local shown = {}
    for _, d in ipairs(vim.diagnostic.get(0)) do
      shown[d.message] = { d.lnum, d.col, d.end_col, d.severity }
    end
    local now = next(shown) and vim.json.encode(shown) or "{}"
    if now ~= last then
      last = now
      tell(next(shown) and shown or vim.empty_dict())
    end
  end),
})

-- Each line of input is Lua to run, as a person would type it.
local input = vim.loop.new_pipe()
input:open(0)
input:read_start(vim.schedule_wrap(function(_, line)
  local ok, problem = pcall(loadstring(line or "vim.cmd('qall!')"))
  if not ok then
    tell(problem)
  end
end))

vim.ui.select = function(items, _, choose)
  choose(items[1])
end
