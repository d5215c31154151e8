// Findings as diagnostics, and their code actions.
const vscode = require("vscode");

function showDiagnostics(collection, { uri, diagnostics }) {
  collection.set(vscode.Uri.parse(uri), diagnostics.map(diagnosticOf));
}

function diagnosticOf({ range: { start, end }, message, severity, source, code }) {
  const range = new vscode.Range(start.line, start.character, end.line, end.character);
  // LSP numbers the severities from 1, and VS Code from 0.
  return Object.assign(new vscode.Diagnostic(range, message, severity - 1), { source, code });
}

function offerActions(connection) {
  const { QuickFix } = vscode.CodeActionKind;
  const positionOf = ({ line, character }) => ({ line, character });

  async function provideCodeActions(document, { start, end }, { only, triggerKind }) {
    const { result } = await connection.request("textDocument/codeAction", {
      textDocument: { uri: document.uri.toString() },
      range: { start: positionOf(start), end: positionOf(end) },
      context: { diagnostics: [], only: only && [only.value], triggerKind },
    });
    return (result ?? []).map(({ title, command, diagnostics }) =>
      Object.assign(new vscode.CodeAction(title, QuickFix), { command, diagnostics: diagnostics.map(diagnosticOf) }),
    );
  }
  const kinds = { providedCodeActionKinds: [QuickFix] };
  return vscode.languages.registerCodeActionsProvider({ scheme: "file" }, { provideCodeActions }, kinds);
}

module.exports = { offerActions, showDiagnostics };
