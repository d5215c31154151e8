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

-- Picks the code action at the cursor whose title starts this way, and types `keys` at any prompt.
function Act(title, keys)
  vim.ui.select = function(items, options, choose)
    for _, item in ipairs(items) do
      if vim.startswith(options.format_item(item), title) then
        vim.api.nvim_feedkeys(keys or "", "nt", false)
        return choose(item)
      end
    end
    tell("no action " .. title)
  end
  vim.lsp.buf.code_action()
end

-- From now on, also prints what Neovim's own handler adds to `:messages`.
function TellMessages()
  local show = vim.lsp.handlers["window/showMessage"]
  vim.lsp.handlers["window/showMessage"] = function(...)
    vim.cmd("messages clear")
    show(...)
    tell(vim.api.nvim_exec("messages", true))
  end
end

-- Types one of these answers at each of the next prompts.
function Type(...)
  local answers, input = { ... }, vim.fn.input
  vim.fn.input = function(options)
    vim.api.nvim_feedkeys(table.remove(answers, 1) .. "\r", "nt", false)
    if #answers == 0 then vim.fn.input = input end
    return input(options)
  end
end

-- Prints a message once the condition holds.
function Await(condition)
  vim.wait(2 ^ 30, condition)
  tell("It holds.")
end
