// Run by test_real_clients.py: a plugin on vscode-jsonrpc. Prints what it saw as JSON.
const { spawn } = require("node:child_process");
const { once } = require("node:events");

const [library, cwd, program, ...args] = process.argv.slice(2);
const rpc = require("node:module").createRequire(`${library}/`)("vscode-jsonrpc/node");

async function main() {
  const server = spawn(program, args, { stdio: ["pipe", "pipe", "inherit"] });
  const exited = once(server, "exit");
  const connection = rpc.createMessageConnection(
    new rpc.StreamMessageReader(server.stdout),
    new rpc.StreamMessageWriter(server.stdin),
  );
  const seen = { events: [], progress: [] };
  let onActivity = () => {};
  connection.onNotification("child/event", (event) => {
    seen.events.push(event.type);
    if (event.text === "Thinking it over.") onActivity();
  });
  const changed = new Promise((resolve) =>
    connection.onNotification("workflow/changed", (view) => view.phase === "cancelled" && resolve(view.id)),
  );
  connection.listen();

  async function cancelled(method, params) {
    const source = new rpc.CancellationTokenSource();
    onActivity = () => source.cancel();
    return connection.sendRequest(method, params, source.token).catch((error) => error.code);
  }

  // Native methods, with no handshake.
  const session = { sessionId: "plugin" };
  const request = { ...session, cwd, implementationSummary: "Added mean" };
  await connection.sendRequest("session/attach", { ...session, cwd });
  const view = await connection.sendRequest("workflow/reviewOnly", request);
  seen.findings = view.findings.map((finding) => finding.title);
  seen.nativeCancel = await cancelled("workflow/reviewOnly", { ...request, newReviewRound: true });
  await connection.sendRequest("workflow/cancel", { ...session, workflowId: view.id });
  seen.told = (await changed) === view.id;

  // The same connection as an LSP client.
  const rootUri = require("node:url").pathToFileURL(cwd).href;
  const capabilities = { window: { showDocument: { support: true } } };
  await connection.sendRequest("initialize", { processId: process.pid, rootUri, capabilities });
  await connection.sendNotification("initialized", {});
  connection.onProgress(new rpc.ProgressType(), "bar", (value) => {
    seen.progress.push(value.kind);
    if (value.message === "Thinking it over.") onActivity();
  });
  const review = { command: "codex-workflow.review", arguments: [{ newReviewRound: true }] };
  seen.commandCancel = await cancelled("workspace/executeCommand", { ...review, workDoneToken: "bar" });
  seen.phase = (await connection.sendRequest("workspace/executeCommand", review)).phase;

  connection.onRequest("window/showDocument", ({ uri }) => {
    seen.answer = require("node:fs").readFileSync(new URL(uri), "utf8");
    return { success: true };
  });
  await connection.sendRequest("workspace/executeCommand", { command: "codex-workflow.ask" });

  await connection.sendRequest("shutdown");
  await connection.sendNotification("exit");
  [seen.exitCode] = await exited;
  connection.dispose();
  console.log(JSON.stringify(seen));
}

main();
