"""`lsp`."""

import click

from codex_workflow.server.lsp.face import serve_lsp


@click.command()
# vscode-languageclient appends these two. The server ends with its input, so it need not watch a process.
@click.option("--stdio", is_flag=True, hidden=True, expose_value=False)
@click.option("--clientProcessId", hidden=True, expose_value=False)
def lsp() -> None:
    """Speak LSP on stdio, for an editor to spawn."""
    raise SystemExit(serve_lsp())
