// The status bar: where the work stands or what Codex is doing, and a button that stops it.
const vscode = require("vscode");
const { withoutIcons } = require("./prompts");

const MAX_WIDTH = 60; // the tooltip has the rest

class Status {
  #item = vscode.window.createStatusBarItem("status", vscode.StatusBarAlignment.Left, 1);
  #stop = vscode.window.createStatusBarItem("stop", vscode.StatusBarAlignment.Left, 1);
  #runs = new Map(); // by progress token
  #standing = "";

  constructor() {
    Object.assign(this.#item, { name: "Codex Workflow", command: "codex-workflow.overview.focus" });
    Object.assign(this.#stop, {
      name: "Codex Workflow: Stop",
      text: "$(debug-stop) Stop",
      tooltip: "Stop the model, and keep the workflow",
      command: "codex-workflow.stop",
    });
  }

  show(standing) {
    this.#standing = standing;
    this.#draw();
  }

  reset(standing) {
    this.#runs.clear();
    this.show(standing);
  }

  progress({ token, value }) {
    if (value.kind === "end") this.#runs.delete(token);
    else this.#runs.set(token, { ...this.#runs.get(token), ...value });
    this.#draw();
  }

  /** The tokens of the runs that this window can stop. */
  cancellable() {
    return [...this.#runs].filter(([, run]) => run.cancellable).map(([token]) => token);
  }

  dispose() {
    this.#item.dispose();
    this.#stop.dispose();
  }

  #draw() {
    const runs = [...this.#runs.values()].map(({ title, message }) => (message ? `${title}: ${message}` : title));
    const text = runs.at(-1) ?? this.#standing;
    const short = text.length > MAX_WIDTH ? `${text.slice(0, MAX_WIDTH - 1)}…` : text;
    this.#item.text = `$(${runs.length ? "sync~spin" : "checklist"}) ${withoutIcons(short)}`;
    this.#item.tooltip = runs.join("\n") || "Show the plan and findings";
    this.#item.show();
    if (this.cancellable().length) this.#stop.show();
    else this.#stop.hide();
  }
}

module.exports = { Status };
