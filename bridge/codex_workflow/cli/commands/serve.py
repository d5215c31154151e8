"""`serve`."""

import click

from codex_workflow.server.mcp.face import WAIT_SECONDS, McpOptions
from codex_workflow.server.serve import serve_lines
from codex_workflow_protocol.params import MAX_WAIT_SECONDS


@click.command()
@click.option(
    "--dispatcher",
    is_flag=True,
    help="Offer the tools that send plans to other agents, instead of the usual ones.",
)
@click.option(
    "--wait",
    type=click.IntRange(0, MAX_WAIT_SECONDS),
    default=WAIT_SECONDS,
    show_default=True,
    metavar="SECONDS",
    help="How long an MCP call waits for Codex. Keep it below the host's time limit.",
)
@click.option(
    "--no-prompts", is_flag=True, help="Offer no MCP prompts. Use it if the host has our slash commands."
)
@click.option("--wakes", is_flag=True, help="Tell the agent that its host will wake it with a verdict.")
def serve(dispatcher: bool, wait: int, no_prompts: bool, wakes: bool) -> None:
    """Speak JSON-RPC and MCP on stdio, for a host to spawn."""
    serve_lines(McpOptions(dispatcher, wait, has_prompts=not (no_prompts or dispatcher), wakes=wakes))
