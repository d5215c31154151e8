"""Our slash commands as MCP prompts, for a host that has no plugin of ours to bring them."""

from codex_workflow.engine.commands.catalogue import Command, commands
from codex_workflow.server.transport.methods import ProtocolError
from codex_workflow_protocol.envelope import INVALID_PARAMS, Json

_WORDS = "words"  # the one argument: what the user typed after the command


def listed_prompts() -> list[Json]:
    return [_listed(command) for command in commands()]


def _listed(command: Command) -> Json:
    words = {"name": _WORDS, "description": command.hint, "required": False}
    arguments = [words] if command.hint else []
    return {"name": command.name, "description": command.description, "arguments": arguments}


async def get_prompt(params: Json) -> Json:
    by_name = {command.name: command for command in commands()}
    if not (command := by_name.get(str(params.get("name")))):
        raise _invalid(f"Unknown prompt. There are: {', '.join(by_name)}.")
    arguments = params.get("arguments") or {}
    if not (isinstance(arguments, dict) and isinstance(words := arguments.get(_WORDS) or "", str)):
        raise _invalid(f"`arguments` must be an object, and its `{_WORDS}` a string.")
    message = {"role": "user", "content": {"type": "text", "text": command.prompt(words)}}
    return {"description": command.description, "messages": [message]}


def _invalid(message: str) -> ProtocolError:
    return ProtocolError(INVALID_PARAMS, message, kind="invalid_params")
