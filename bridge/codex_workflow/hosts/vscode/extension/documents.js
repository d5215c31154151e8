// Tells the server about the workspace's folders, its open files, and changes on disk.
const vscode = require("vscode");

/**
 * Only files in the workspace are shared. The server runs git in the folder of each file that it hears of, and the
 * person has told VS Code to trust only the workspace.
 */
function inWorkspace(uri) {
  return uri.scheme === "file" && vscode.workspace.getWorkspaceFolder(uri) !== undefined;
}

function folderOf({ uri, name }) {
  return { uri: uri.toString(), name };
}

/** `known` holds the folders that the server was given in the handshake. Returns the subscriptions. */
function shareDocuments(connection, known) {
  const { workspace } = vscode;
  const shared = new Set();

  function tell(method, document, params) {
    const textDocument = { uri: document.uri.toString(), version: document.version, ...params?.textDocument };
    if (shared.has(document)) connection.notify(`textDocument/${method}`, { ...params, textDocument });
  }
  function open(document) {
    if (shared.has(document) || !inWorkspace(document.uri)) return;
    shared.add(document);
    tell("didOpen", document, { textDocument: { languageId: document.languageId, text: document.getText() } });
  }
  function close(document) {
    tell("didClose", document);
    shared.delete(document);
  }
  function change({ document, contentChanges }) {
    if (shared.has(document) && contentChanges.length) {
      tell("didChange", document, { contentChanges: [{ text: document.getText() }] });
    }
  }
  function followFolders() {
    const now = (workspace.workspaceFolders ?? []).map(folderOf);
    const without = (some, others) => some.filter(({ uri }) => !others.some((other) => other.uri === uri));
    const event = { added: without(now, known), removed: without(known, now) };
    known = now;
    connection.notify("workspace/didChangeWorkspaceFolders", { event });
    for (const document of workspace.textDocuments) (inWorkspace(document.uri) ? open : close)(document);
  }

  // A burst of events becomes one message.
  const changes = [];
  const flush = () => connection.notify("workspace/didChangeWatchedFiles", { changes: changes.splice(0) });
  const onDisk = (type) => (uri) => {
    if (changes.push({ uri: uri.toString(), type }) === 1) setImmediate(flush);
  };
  const watcher = workspace.createFileSystemWatcher("**/*");

  followFolders();
  return [
    watcher,
    watcher.onDidCreate(onDisk(1)),
    watcher.onDidChange(onDisk(2)),
    watcher.onDidDelete(onDisk(3)),
    workspace.onDidChangeWorkspaceFolders(followFolders),
    workspace.onDidOpenTextDocument(open),
    workspace.onDidChangeTextDocument(change),
    workspace.onDidSaveTextDocument((document) => tell("didSave", document)),
    workspace.onDidCloseTextDocument(close),
  ];
}

module.exports = { folderOf, inWorkspace, shareDocuments };
