// Long texts, such as an answer or a plan. They open read-only and in a language of their own, never as
// Markdown, in which a link could run a command and a preview could fetch an image.
const { readFile } = require("node:fs/promises");
const { parse } = require("node:path");
const vscode = require("vscode");

const SCHEME = "codex-workflow";

class Texts {
  #changed = new vscode.EventEmitter();
  #texts = new Map(); // by path; a new answer replaces the last one, in the same tab
  #provider = vscode.workspace.registerTextDocumentContentProvider(SCHEME, {
    onDidChange: this.#changed.event,
    provideTextDocumentContent: (uri) => this.#texts.get(uri.path) ?? "",
  });

  async show(params) {
    const file = vscode.Uri.parse(params.uri).fsPath;
    const uri = vscode.Uri.from({ scheme: SCHEME, path: `Codex ${parse(file).name}` });
    this.#texts.set(uri.path, await readFile(file, "utf8"));
    this.#changed.fire(uri);
    const opened = await vscode.workspace.openTextDocument(uri);
    const document = await vscode.languages.setTextDocumentLanguage(opened, "codex-workflow-text");
    const shown = vscode.window.visibleTextEditors.find((editor) => editor.document.uri.scheme === SCHEME);
    const viewColumn = shown?.viewColumn ?? vscode.ViewColumn.Beside;
    await vscode.window.showTextDocument(document, { viewColumn, preserveFocus: true });
    return { success: true };
  }

  dispose() {
    this.#provider.dispose();
    this.#changed.dispose();
  }
}

module.exports = { Texts };
