"""Answer the model requests of a thread.

    answer take NAME               take a waiting thread for the answerer NAME, and print its ID
    answer next ID                 wait for a request and print it, or its next page
    answer again ID                print the waiting request from its first page
    answer reply ID TOOL <<'END'   call a tool: stdin is its free-form input, or its JSON arguments
    answer reply ID final <<'END'  end the turn: stdin is the final message

After a reply it goes on as `next`.
"""

import json
import os
import sys
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

import jsonschema

FINAL = "final"
POLL_SECONDS = 0.05
_THREADS_EACH = 3
_PATIENCE_SECONDS = 500  # an agent's shell may give up on a command after ten minutes
_LAST_WORD_SECONDS = 20  # for a repair or the next round to arrive, while other threads may go on


def publish(file, text, mode=0o644):
    """The other side sees all of the file or none of it."""
    draft = file.with_name(f"{file.name}.{os.getpid()}")
    draft.write_text(text, encoding="utf-8")
    draft.chmod(mode)
    draft.replace(file)


def take(name):
    """An answerer gets only a few threads, and never two of one run, since it would remember the case."""
    folder = Path(__file__).parent
    taken = [file.parent for file in folder.glob("*/*.taken") if file.read_text() == name]
    if len(taken) < _THREADS_EACH:
        for first in sorted(folder.glob("*/*-1.request"), key=os.path.getmtime):
            run, number = first.parent, first.name.partition("-")[0]
            if run not in taken and not (run / "ended").exists():
                with suppress(FileExistsError), (run / f"{number}.taken").open("x") as mark:
                    mark.write(name)
                    return f"Your thread is {run.name}.{number}"
    return "[There is no thread for you.]"


class Thread:
    def __init__(self, identity):
        run, _, number = identity.partition(".")
        self._mailbox = Path(__file__).with_name(run)
        if not (self._mailbox.is_dir() and number.isdigit()):
            sys.exit(f"There is no thread {identity}.")
        self._names = (self._mailbox / f"{number}-{each}.request" for each in count(1))
        self._advance()

    def next(self, patience=_PATIENCE_SECONDS, otherwise="[No request yet. Run `next` again.]"):
        deadline = time.monotonic() + patience
        while not (self._mailbox / "ended").exists():
            if self._file.exists():
                return self._page()
            if time.monotonic() > deadline:
                return otherwise
            time.sleep(POLL_SECONDS)
        return "[The run has ended.]"

    def again(self):
        self._shown_file.unlink(missing_ok=True)
        return self.next()

    def reply(self, tool, text):
        request = json.loads(self._file.read_bytes()) if self._file.exists() else None
        if not request or self._shown() < len(request["pages"]):
            sys.exit("Not sent: run `next` until you have read the whole request.")
        try:
            value = _checked(request, tool, text)
        except (ValueError, jsonschema.ValidationError) as error:
            sys.exit(f"Not sent: {getattr(error, 'message', error)}")
        publish(self._file.with_suffix(".reply"), json.dumps({"tool": tool, "input": value}))
        self._advance()
        return self.next(_LAST_WORD_SECONDS, "[The thread has ended.]") if tool == FINAL else self.next()

    def _advance(self):
        self._file = next(file for file in self._names if not file.with_suffix(".reply").exists())
        self._shown_file = self._file.with_suffix(".shown")

    def _shown(self):
        return int(self._shown_file.read_text()) if self._shown_file.exists() else 0

    def _page(self):
        pages = json.loads(self._file.read_bytes())["pages"]
        number = min(self._shown() + 1, len(pages))
        publish(self._shown_file, str(number))
        action = "Run `next` for the rest." if number < len(pages) else "Now reply."
        return f"{pages[number - 1]}\n[Page {number} of {len(pages)}. {action}]"


def _checked(request, tool, text):
    """The real service keeps a model to the schema, so a slip here must not cost a tool another request."""
    if not text.strip():
        raise ValueError("stdin is empty.")
    if tool == FINAL:
        if request["schema"]:
            jsonschema.validate(json.loads(text), request["schema"])
        elif text.startswith("{"):
            json.loads(text)
        return text
    if tool not in request["tools"]:
        raise ValueError(f"name one of {', '.join([*request['tools'], FINAL])}.")
    return text if request["tools"][tool] == "custom" else json.loads(text)


if __name__ == "__main__":
    sys.stdout.reconfigure(encoding="utf-8")
    match sys.argv[1:]:
        case ["take", name]:
            print(take(name))
        case ["next", identity]:
            print(Thread(identity).next())
        case ["again", identity]:
            print(Thread(identity).again())
        case ["reply", identity, tool]:
            print(Thread(identity).reply(tool, sys.stdin.buffer.read().decode().removesuffix("\n")))
        case _:
            sys.exit(__doc__)
