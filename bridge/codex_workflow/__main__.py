"""The `codex-workflow` command."""

import atexit
import gc
import os
import sys

from codex_workflow.system.streams import open_closed_streams, use_utf8


def main() -> None:
    open_closed_streams()
    use_utf8()
    # Start-up makes many objects and almost no garbage, yet by default Python would collect about 100 times.
    # `verify` and `status` end so soon that they need no collection at all.
    gc.set_threshold(0 if sys.argv[1:2] in (["verify"], ["status"]) else 50_000)
    atexit.register(gc.freeze)  # spares the interpreter a last collection as it exits
    # Otherwise pydantic searches every installed package for plugins.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    if sys.argv[1:2] == ["hook"] and "--help" not in sys.argv:
        # Hooks run on every turn of an agent, so they skip even the import of click.
        from codex_workflow.hosts.hooks.run import run_hook

        sys.exit(run_hook(sys.argv[2:]))
    from codex_workflow.cli.main import cli

    # On Windows click would expand `$NAME`, `~` and globs, also in the text of a task.
    cli(prog_name="codex-workflow", windows_expand_args=False)


if __name__ == "__main__":
    main()
