-- The setup that an earlier release had in its manual. People have copied it, so it must go on working.
local id
local function client()
  id = id or vim.lsp.start_client({
    name = "codex-workflow",
    cmd = { "codex-workflow", "lsp" },
    root_dir = vim.fn.getcwd(),
    on_exit = function() id = nil end,
  })
  return id
end
client()
vim.api.nvim_create_autocmd({ "BufReadPost", "BufNewFile" }, {
  callback = function(event)
    if client() then vim.lsp.buf_attach_client(event.buf, id) end
  end,
})

local function send(name, arguments)
  local command = { command = "codex-workflow." .. name, arguments = { arguments } }
  -- The server reports the outcome, a refusal too, as a message.
  vim.lsp.get_client_by_id(client()).request("workspace/executeCommand", command, function() end)
end

local function define(command, name, field, fixed)
  vim.api.nvim_create_user_command(command, function(call)
    local arguments = vim.deepcopy(fixed or {})
    if call.args ~= "" then arguments[field] = call.args end
    if vim.bo.buftype == "" and vim.fn.bufname() ~= "" then arguments.uri = vim.uri_from_bufnr(0) end
    send(name, arguments)
  end, { nargs = field and "?" or 0 })
end
define("CodexReview", "review", "base")
define("CodexReport", "review", "focus", { reportOnly = true })
define("CodexAsk", "ask", "question")
define("CodexAmend", "amend", "instruction")
define("CodexCancel", "cancel")

-- These code actions prompt for your own words. Enter alone takes stock ones, and Escape gives up.
for name, field in pairs({ ask = "question", dispute = "reason" }) do
  vim.lsp.commands["codex-workflow." .. name] = function(command)
    local arguments = command.arguments[1]
    arguments[field] = vim.fn.input({ prompt = arguments.id .. ", your " .. field .. ": ", cancelreturn = "\27" })
    if arguments[field] ~= "\27" then send(name, arguments) end
  end
end
