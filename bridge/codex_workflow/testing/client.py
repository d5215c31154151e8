"""A small synchronous client of the native protocol, for the demo, the tests and plugin authors."""

import json
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any, Self

Json = dict[str, Any]
SERVE = (sys.executable, "-m", "codex_workflow", "serve")


class Refused(Exception):
    def __init__(self, error: Json) -> None:
        super().__init__(error["message"])
        self.code: int = error["code"]
        self.kind: str | None = error.get("data", {}).get("kind")


class Client:
    """Spawns the server. Leaving the `with` block closes its input and waits for it to exit."""

    def __init__(
        self, env: Mapping[str, str], command: Sequence[str] = SERVE, cwd: Path | None = None
    ) -> None:
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env, cwd=cwd
        )
        assert self.process.stdin and self.process.stdout
        self._input, self._output = self.process.stdin, self.process.stdout
        self._ids = count(1)
        self.unread: list[Json] = []  # messages that arrived while another was awaited

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    def close(self) -> None:
        if not self._output.closed:
            self.process.communicate()

    def call(self, method: str, /, **params: Any) -> Any:
        return self.result(self.begin(method, **params))

    def begin(self, method: str, /, **params: Any) -> int:
        identity = next(self._ids)
        self.write(
            json.dumps({"jsonrpc": "2.0", "id": identity, "method": method, "params": params}).encode()
        )
        return identity

    def result(self, identity: int) -> Any:
        response = self._take(lambda message: message.get("id") == identity)
        if "error" in response:
            raise Refused(response["error"])
        return response["result"]

    def notify(self, method: str, /, **params: Any) -> None:
        self.write(json.dumps({"jsonrpc": "2.0", "method": method, "params": params}).encode())

    def notification(self, method: str, /, **fields: Any) -> Any:
        """The params of the next such notification that has these fields."""

        def is_wanted(message: Json) -> bool:
            return message.get("method") == method and fields.items() <= message["params"].items()

        return self._take(is_wanted)["params"]

    def write(self, line: bytes) -> None:
        self._input.write(line + b"\n")
        self._input.flush()

    def read(self) -> Any:
        if not (line := self._output.readline()):
            raise EOFError("The server closed its output.")
        return json.loads(line)

    def _take(self, wanted: Callable[[Json], bool]) -> Json:
        for index, message in enumerate(self.unread):
            if wanted(message):
                return self.unread.pop(index)
        while not wanted(message := self.read()):
            self.unread.append(message)
        return message
