// Messages and input boxes. The server has already disarmed any link in their text.
const vscode = require("vscode");

const SHOW = { 1: "showErrorMessage", 2: "showWarningMessage" };

/** In a label, VS Code draws `$(name)` as an icon unless it is escaped. */
function withoutIcons(text) {
  return text.replaceAll("$(", "\\$(");
}

function showMessage({ type, message, actions = [] }) {
  return vscode.window[SHOW[type] ?? "showInformationMessage"](message, ...actions);
}

/** Resolves to an option, to the person's own words, or to undefined if they dismiss the box. */
function askForInput({ prompt, options }) {
  if (!options.length) return vscode.window.showInputBox({ title: prompt, ignoreFocusOut: true });

  const itemOf = (text) => ({ label: withoutIcons(text), text, alwaysShow: true });
  const box = vscode.window.createQuickPick();
  const placeholder = "Choose, or type your own words";
  Object.assign(box, { title: prompt, placeholder, ignoreFocusOut: true, items: options.map(itemOf) });
  // Typing hides the options, so that Enter cannot pick one that merely resembles the person's words.
  box.onDidChangeValue((typed) => (box.items = typed ? [] : options.map(itemOf)));
  return new Promise((resolve) => {
    box.onDidAccept(() => resolve(box.value || box.selectedItems[0]?.text || ""));
    box.onDidHide(() => resolve(undefined));
    box.show();
  }).finally(() => box.dispose());
}

module.exports = { askForInput, showMessage, withoutIcons };
