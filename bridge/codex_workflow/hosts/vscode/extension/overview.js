// The view of the plan, its criteria and the findings. It draws the server's rows, as plain text.
const vscode = require("vscode");

// For each mark, an icon and its colour.
const ICONS = {
  good: ["pass", "testing.iconPassed"],
  bad: ["error", "problemsErrorIcon.foreground"],
  note: ["warning", "problemsWarningIcon.foreground"],
  dismissed: ["circle-slash"],
  pending: ["circle-large-outline"],
  action: ["arrow-right", "textLink.foreground"],
};

class Overview {
  #changed = new vscode.EventEmitter();
  #rows = [];
  #view = vscode.window.createTreeView("codex-workflow.overview", {
    treeDataProvider: {
      onDidChangeTreeData: this.#changed.event,
      getChildren: (parent) => (parent ? parent.rows : this.#rows).map(itemOf),
      getTreeItem: (item) => item,
    },
  });

  show(rows) {
    this.#rows = rows;
    this.#changed.fire();
  }

  dispose() {
    this.#view.dispose();
    this.#changed.dispose();
  }
}

function itemOf({ label, detail, tooltip, mark, command, children = [] }) {
  const { Expanded, None } = vscode.TreeItemCollapsibleState;
  const [icon, colour] = ICONS[mark] ?? [];
  return Object.assign(new vscode.TreeItem(label, children.length ? Expanded : None), {
    description: detail,
    tooltip,
    iconPath: icon && new vscode.ThemeIcon(icon, colour && new vscode.ThemeColor(colour)),
    command: command && { title: label, ...command },
    rows: children,
  });
}

module.exports = { Overview };
