// The entry point. The extension only shows what `codex-workflow lsp` sends, and passes on what the person does.
//
// It has no settings. `codex-workflow install vscode` writes the program's absolute path into launch.json, so a
// project cannot choose it. VS Code does not load the extension in an untrusted workspace: see package.json.
const vscode = require("vscode");
const launch = require("./launch.json");
const { inWorkspace } = require("./documents");
const { Overview } = require("./overview");
const { Session } = require("./session");
const { Status } = require("./status");
const { Texts } = require("./texts");

const SERVER_COMMANDS = [
  ..."review reviewSince reviewPart plan ask dispute amend resume show".split(" "),
  ..."cancel waive accept reopen".split(" "),
];

let session; // the latest, which may have ended

function activate(context) {
  const ui = {
    log: vscode.window.createOutputChannel("Codex Workflow"),
    diagnostics: vscode.languages.createDiagnosticCollection("codex-workflow"),
    overview: new Overview(),
    status: new Status(),
    texts: new Texts(),
  };
  const register = (name, run) => context.subscriptions.push(vscode.commands.registerCommand(name, run));
  context.subscriptions.push(...Object.values(ui));

  // After this first time only a command starts the server, so one that keeps dying cannot cause a loop.
  function running() {
    if (!session || session.ended) session = new Session(launch.lsp, ui);
    return session;
  }
  if (vscode.workspace.workspaceFolders?.length) running();

  for (const name of SERVER_COMMANDS.map((each) => `codex-workflow.${each}`)) {
    register(name, (given) => {
      if (vscode.workspace.workspaceFolders?.length) return running().execute(name, argumentFor(given));
      vscode.window.showInformationMessage("codex-workflow: Open a folder first.");
    });
  }
  register("codex-workflow.stop", () => session?.stopRuns());
  register("codex-workflow.restart", async () => {
    await session?.close();
    running();
  });
  if (launch.mcp) context.subscriptions.push(offerToAgent(launch.mcp, context.extension.packageJSON.version));
}

/** A code action or a key binding gives an argument. A command that names no workflow is about the active file. */
function argumentFor(given) {
  const argument = given?.constructor === Object ? given : {};
  const uri = vscode.window.activeTextEditor?.document.uri;
  return !argument.workflowId && uri && inWorkspace(uri) ? { uri: uri.toString(), ...argument } : argument;
}

/**
 * Offers the MCP server to VS Code's agent. It starts in the project's folder, as it would from mcp.json, because a
 * tool call with no `cwd` is about the server's own folder.
 */
function offerToAgent({ command, args, env }, version) {
  const server = new vscode.McpStdioServerDefinition("codex-workflow", command, args, env, version);
  server.cwd = vscode.workspace.workspaceFolders?.[0]?.uri;
  return vscode.lm.registerMcpServerDefinitionProvider("codex-workflow", {
    provideMcpServerDefinitions: () => [server],
  });
}

module.exports = { activate, deactivate: () => session?.close() };
