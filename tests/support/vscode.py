"""A real VS Code: code-server, shown in Chromium and driven as a person would drive it."""

import json
import os
import shlex
import shutil
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path
from subprocess import PIPE
from urllib.parse import quote

import psutil

from tests.support.hosts import HOSTS, missing

TOOLS = HOSTS / "vscode"
NODE = TOOLS / "node/bin/node"
SETTINGS = {
    "workbench.startupEditor": "none",
    "workbench.colorTheme": "Default Dark Modern",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "window.title": "${activeEditorShort}${separator}${rootName}",
    "security.workspace.trust.startupPrompt": "never",
    "files.autoSave": "off",  # as on the desktop
    "editor.minimap.enabled": False,
    "editor.quickSuggestions": {"other": "off"},
    "git.enabled": False,
}
STATUS = "[id='codex-workflow.codex-workflow.status']"
STOP = "[id='codex-workflow.codex-workflow.stop']"
INPUT = ".quick-input-widget"
CHOICE = ".quick-input-list .monaco-list-row"
ACTION = ".action-widget .monaco-list-row.action"
ROW = ".part.sidebar .monaco-list-row"
TOAST = ".notification-toast"
SQUIGGLE = ".squiggly-error"


def put_code_on_path(env, folder):
    """Makes code-server the `code` command. It keeps its extensions and settings in the scratch home."""
    if not (TOOLS / "versions").exists():
        missing("VS Code is not installed: run .ci/editors")
    (code := folder / "bin/code").parent.mkdir()
    start = shlex.join(map(str, [NODE, TOOLS / "code-server/out/node/entry.js"]))
    code.write_text(f'#!/bin/sh\nEXTENSIONS_GALLERY={{}} exec {start} "$@"\n')
    code.chmod(0o755)
    env["PATH"] = f"{code.parent}{os.pathsep}{env['PATH']}"
    return code


@contextmanager
def window_on(target, env, code, pictures):
    """Opens a folder or a workspace file. Screenshots go into `pictures`."""
    chromium = shutil.which("chromium") or missing("chromium is not installed: run .ci/editors")
    settings = Path(env["HOME"], ".local/share/code-server/User/settings.json")
    settings.parent.mkdir(parents=True, exist_ok=True)
    settings.write_text(json.dumps(SETTINGS))
    command = [NODE, Path(__file__).with_name("browser.cjs"), TOOLS, code, chromium, pictures / "failure.png"]
    with subprocess.Popen(command, env=env, stdin=PIPE, stdout=PIPE, text=True) as driver:
        window = Window(driver, pictures)
        window.call("page.goto", f"/?{'folder' if target.is_dir() else 'workspace'}={quote(str(target))}")
        yield window


class Window:
    """Each method waits until what it needs is on the screen. `text` is a part of an element's text."""

    def __init__(self, driver, pictures):
        self._driver = driver
        self._pictures = pictures

    def run(self, script):
        """Runs JavaScript in which `page` is Playwright's, and returns what it returns."""
        print(json.dumps(script), file=self._driver.stdin, flush=True)
        reply = json.loads(self._driver.stdout.readline())
        assert "error" not in reply, reply["error"]
        return reply.get("result")

    def call(self, function, *arguments):
        return self.run(f"return {function}(...{json.dumps(arguments)})")

    def sees(self, selector, text=""):
        self.call(f"{_visible(selector, text)}.first().waitFor")

    def sees_no(self, selector, text=""):
        self.call(f"{_visible(selector, text)}.first().waitFor", {"state": "detached"})

    def texts(self, selector):
        """The texts of such elements now. It does not wait."""
        return [" ".join(text.split()) for text in self.call(f"{_visible(selector)}.allInnerTexts")]

    def click(self, selector, text=""):
        self.call(f"{_visible(selector, text)}.first().click")

    def press(self, *keys):
        for key in keys:
            self.call("page.keyboard.press", key)

    def type(self, text):
        self.call("page.keyboard.insertText", text)

    def command(self, title):
        self.press("F1")
        self._pick(f">{title}", title)

    def open(self, name):
        self.press("Control+p")
        self._pick(name, name)
        self.sees(".tab.active", name)

    def trust(self):
        self.click(".statusbar-item", "Restricted Mode")
        self.click(".workspace-trust-editor .monaco-button", "Trust")
        self.sees(STATUS)
        self.click(".monaco-modal-editor-block .codicon-close")

    def quick_fix(self, line, title):
        """Opens the menu of code actions on the line with this text."""
        self.click(".view-line", line)
        self.press("Control+.")
        self.sees(ACTION, title)

    def choose_action(self, title):
        """By the keyboard, because the menu ignores the mouse until it has moved."""
        position = next(number for number, text in enumerate(self.texts(ACTION)) if title in text)
        self.press(*["ArrowDown"] * position, "Enter")

    def close(self):
        self.call("page.goto", "about:blank")

    def answer(self, prompt, words):
        self.sees(INPUT, prompt)
        self.call(f"{_visible(f'{INPUT} input[type=text]')}.fill", words)
        self.press("Enter")

    def picture(self, name):
        self.call("page.screenshot", {"path": str(self._pictures / f"{name}.png")})

    def processes(self, subcommand):
        """The running processes of `codex-workflow SUBCOMMAND` that this VS Code started."""
        found = []
        for process in psutil.Process(self._driver.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                if process.cmdline()[-1:] == [subcommand]:
                    found.append(process)
        return found

    def _pick(self, typed, label):
        self.call(f"{_visible(f'{INPUT} input[type=text]')}.fill", typed)
        self.click(CHOICE, label)


def _visible(selector, text=""):
    return f"page.locator({json.dumps(selector)}).filter({json.dumps({'hasText': text, 'visible': True})})"
