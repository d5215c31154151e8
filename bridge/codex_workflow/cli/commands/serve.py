"""`serve`."""

import click

from codex_workflow.server.serve import serve_lines


@click.command()
@click.option("--dispatcher", is_flag=True, help="Offer a Codex task the tools to dispatch plans instead.")
def serve(dispatcher: bool) -> None:
    """Speak JSON-RPC and MCP on stdio, for a host to spawn."""
    serve_lines(dispatcher)
