// JSON-RPC with a child process, framed as LSP frames it. This file knows nothing of VS Code.
const { spawn } = require("node:child_process");
const { homedir } = require("node:os");

const METHOD_NOT_FOUND = -32601;
const INTERNAL_ERROR = -32603;
const GRACE_MS = 4000; // the server needs 3.5 s at most to stop, and VS Code waits 5 s for an extension

class Connection {
  #child;
  #handlers;
  #log;
  #buffered = Buffer.alloc(0);
  #waiting = new Map();
  #lastId = 0;
  #open = true;

  /** `handlers` maps the name of each request and notification of the server's to a function of its params. */
  constructor({ command, args, env }, handlers, log) {
    this.#handlers = handlers;
    this.#log = log;
    // It does not start in the project, because Windows looks for programs and libraries in the current folder.
    this.#child = spawn(command, args, { cwd: homedir(), env: { ...process.env, ...env }, windowsHide: true });
    this.#child.stdout?.on("data", (bytes) => this.#read(bytes));
    this.#child.stderr?.setEncoding("utf8").on("data", log);
    this.#child.stdin?.on("error", () => {}); // the process has gone, which `closed` reports
    /** Resolves to the cause once the process has ended, or could not start. */
    this.closed = new Promise((resolve) => {
      this.#child.on("error", (error) => resolve(error.message));
      this.#child.on("exit", (code, signal) => resolve(signal ?? `exit code ${code}`));
    }).then((cause) => {
      this.#open = false;
      for (const answer of this.#waiting.values()) answer({ error: { message: cause } });
      return cause;
    });
  }

  /** Resolves to the response, which has a `result` or an `error`. It never rejects. */
  request(method, params) {
    if (!this.#open) return Promise.resolve({ error: { message: "The server has ended." } });
    return new Promise((resolve) => {
      this.#waiting.set(++this.#lastId, resolve);
      this.#send({ id: this.#lastId, method, params });
    });
  }

  notify(method, params) {
    this.#send({ method, params });
  }

  /** At the end of its input the server parks its runs and exits. So it also ends if VS Code is killed. */
  async close() {
    this.#open = false;
    this.#child.stdin?.end();
    const timer = setTimeout(() => this.#child.kill("SIGKILL"), GRACE_MS);
    await this.closed;
    clearTimeout(timer);
  }

  #send(message) {
    if (!this.#open) return;
    const body = JSON.stringify({ jsonrpc: "2.0", ...message });
    this.#child.stdin?.write(`Content-Length: ${Buffer.byteLength(body)}\r\n\r\n${body}`);
  }

  #read(bytes) {
    this.#buffered = Buffer.concat([this.#buffered, bytes]);
    for (let blank; this.#open && (blank = this.#buffered.indexOf("\r\n\r\n")) >= 0; ) {
      const length = /Content-Length: (\d+)/i.exec(this.#buffered.toString("latin1", 0, blank))?.[1];
      const end = blank + 4 + Number(length ?? 0);
      if (this.#buffered.length < end) return;
      const body = this.#buffered.toString("utf8", blank + 4, end);
      this.#buffered = this.#buffered.subarray(end);
      this.#receive(body).catch((error) => this.#log(`${error.stack}\n`));
    }
  }

  async #receive(body) {
    const message = JSON.parse(body);
    const { id, method, params } = message;
    const handler = this.#handlers[method];
    if (!method) {
      this.#waiting.get(id)?.(message);
      this.#waiting.delete(id);
    } else if (id === undefined) {
      await handler?.(params);
    } else if (!handler) {
      this.#send({ id, error: { code: METHOD_NOT_FOUND, message: `Unknown method ${method}.` } });
    } else {
      try {
        this.#send({ id, result: (await handler(params)) ?? null });
      } catch (error) {
        this.#send({ id, error: { code: INTERNAL_ERROR, message: String(error) } });
        throw error;
      }
    }
  }
}

module.exports = { Connection };
