"""The `codex-workflow` command."""

import atexit
import gc
import os
import sys

from codex_workflow.system.streams import open_closed_streams, use_utf8


def main() -> None:
    open_closed_streams()
    use_utf8()
    # Start-up makes many objects and almost no garbage. The default threshold collects about 100 times.
    gc.set_threshold(0 if sys.argv[1:2] in (["verify"], ["status"]) else 50_000)
    atexit.register(gc.freeze)  # or the interpreter walks them all again on its way out
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # it would look into every installed package
    if sys.argv[1:2] == ["hook"] and "--help" not in sys.argv:
        from codex_workflow.hosts.claude.hook import run_hook  # hooks run on every turn, and skip even click

        sys.exit(run_hook(sys.argv[2:]))
    from codex_workflow.cli.main import cli

    # On Windows click would expand `$NAME`, `~` and globs, also in the text of a task.
    cli(prog_name="codex-workflow", windows_expand_args=False)


if __name__ == "__main__":
    main()
