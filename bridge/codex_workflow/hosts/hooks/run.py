"""`codex-workflow hook`: reads a host's event, runs one hook and prints its answer."""

import json
import os
import sys
from importlib import import_module

from codex_workflow.hosts.hooks.logic import HOOKS
from codex_workflow.hosts.hooks.spelling import Spelling

# Each is a package under `hosts` with a `spelling` module. Only the one that is named is imported.
_HOSTS = ("claude", "codex", "copilot", "gemini")


def run_hook(argv: list[str]) -> int:
    """`argv` is the host, the hook's name, and any NAME=VALUE for the environment. The event is on stdin.

    With no host, it is Claude Code. A hook that fails says why and exits 0, so that it never blocks the
    agent.
    """
    host, *rest = argv if argv and argv[0] in _HOSTS else ["claude", *argv]
    try:
        if not rest or rest[0] not in HOOKS:
            raise ValueError(f"the hook's name must be one of {', '.join(HOOKS)}")
        os.environ.update(item.partition("=")[::2] for item in rest[1:])
        spelling: Spelling = import_module(f"codex_workflow.hosts.{host}.spelling").SPELLING
        event = spelling.read(json.loads(sys.stdin.buffer.read()))
        if answer := HOOKS[rest[0]](spelling, event):
            print(json.dumps(answer))
    except Exception as error:
        print(f"codex-workflow hook: {error}", file=sys.stderr)
    return 0
