// One run of the language server: its handshake, where each of its messages goes, and its end.
const vscode = require("vscode");
const { Connection } = require("./connection");
const { folderOf, shareDocuments } = require("./documents");
const { offerActions, showDiagnostics } = require("./findings");
const { askForInput, showMessage } = require("./prompts");

const CAPABILITIES = {
  window: { workDoneProgress: true, showDocument: { support: true } },
  workspace: { workspaceFolders: true },
  textDocument: { codeAction: { codeActionLiteralSupport: { codeActionKind: { valueSet: ["quickfix"] } } } },
  experimental: { codexWorkflow: { input: true, save: true, overview: true } },
};

class Session {
  ended = false;
  #closing = false;
  #connection;
  #ready;
  #subscriptions = [];
  #ui;

  constructor(program, ui) {
    this.#ui = ui;
    const handlers = {
      "textDocument/publishDiagnostics": (params) => showDiagnostics(ui.diagnostics, params),
      "window/showMessage": showMessage,
      "window/showMessageRequest": showMessage,
      "window/showDocument": (params) => ui.texts.show(params),
      "window/workDoneProgress/create": () => null,
      "$/progress": (params) => ui.status.progress(params),
      "codexWorkflow/input": askForInput,
      "codexWorkflow/save": () => vscode.workspace.saveAll(false),
      "codexWorkflow/overview": ({ status, rows }) => {
        ui.status.show(status);
        ui.overview.show(rows);
      },
    };
    this.#connection = new Connection(program, handlers, (text) => ui.log.append(text));
    this.#connection.closed.then((cause) => this.#end(cause));
    ui.status.reset("Codex");
    this.#ready = this.#initialize();
  }

  /** Resolves to the command's result. The server shows a refusal itself, so none is thrown. */
  async execute(command, argument) {
    await this.#ready;
    return (await this.#connection.request("workspace/executeCommand", { command, arguments: [argument] })).result;
  }

  stopRuns() {
    for (const token of this.#ui.status.cancellable()) {
      this.#connection.notify("window/workDoneProgress/cancel", { token });
    }
  }

  close() {
    this.#closing = true;
    return this.#connection.close();
  }

  async #initialize() {
    const workspaceFolders = (vscode.workspace.workspaceFolders ?? []).map(folderOf);
    const params = { processId: process.pid, rootUri: null, workspaceFolders, capabilities: CAPABILITIES };
    const { error } = await this.#connection.request("initialize", params);
    if (error) return this.#connection.close();
    this.#connection.notify("initialized", {});
    this.#subscriptions = [...shareDocuments(this.#connection, workspaceFolders), offerActions(this.#connection)];
  }

  async #end(cause) {
    this.ended = true;
    for (const subscription of this.#subscriptions) subscription.dispose();
    this.#ui.diagnostics.clear();
    this.#ui.overview.show([]);
    this.#ui.status.reset("Codex: not running");
    if (this.#closing) return;
    const choice = await vscode.window.showErrorMessage(
      `codex-workflow: The server is not running (${cause}). If it will not start, run \`codex-workflow doctor\`.`,
      "Restart",
      "Show Log",
    );
    if (choice === "Restart") vscode.commands.executeCommand("codex-workflow.restart");
    if (choice === "Show Log") this.#ui.log.show();
  }
}

module.exports = { Session };
