"""A pseudo-terminal, with as much of a screen as it takes to read what a person would see."""

import codecs
import os
import re
import threading
from contextlib import suppress

from tests.support.agent_model import GIVE_UP_SECONDS

ROWS, COLUMNS = 60, 100
ENTER, DOWN, RIGHT = "\r", "\x1b[B", "\x1b[C"
_TOKEN = re.compile(
    r"\x1b\[([\d;]*)([@-~])|\x1b(?:\[[ -?]*[@-~]|[\]_P].*?(?:\a|\x1b\\)|\(.|[^\[\]_P(])|([^\x1b])", re.S
)


class Terminal:
    def __init__(self, start):
        """`start` takes the program's three streams, and returns its process."""
        import termios  # not at the top, so that Windows can collect the tests

        self._keyboard, device = os.openpty()
        termios.tcsetwinsize(device, (ROWS, COLUMNS))
        self.process = start(stdin=device, stdout=device, stderr=device)
        os.close(device)
        self._cells, self._row, self._column = {}, 0, 0
        self._changed = threading.Condition()
        threading.Thread(target=self._read, daemon=True).start()

    def press(self, keys):
        os.write(self._keyboard, keys.encode())

    def enter(self, line):
        self.press(f"\x1b[200~{line}\x1b[201~{ENTER}")

    def shows(self, text):
        return self._screen_once(lambda screen: text in screen)

    def changes_from(self, before):
        """While a tool call is under way, its timer sees to that."""
        return self._screen_once(lambda screen: screen != before)

    def _screen_once(self, holds):
        with self._changed:
            assert self._changed.wait_for(lambda: holds(self.screen()), GIVE_UP_SECONDS), self.screen()
            return self.screen()

    def screen(self):
        with self._changed:
            rows = ("".join(self._cells.get((r, c), " ") for c in range(COLUMNS)) for r in range(ROWS))
            return "\n".join(map(str.rstrip, rows)).strip("\n")

    def _read(self):
        decode, pending = codecs.getincrementaldecoder("utf-8")("replace").decode, ""
        with suppress(OSError):
            while data := os.read(self._keyboard, 1 << 16):
                pending, at = pending + decode(data), 0
                with self._changed:
                    while token := _TOKEN.match(pending, at):
                        self._draw(*token.groups())
                        at = token.end()
                    self._changed.notify_all()
                pending = pending[at:]
        os.close(self._keyboard)

    def _draw(self, numbers, command, character):
        first, second, *_ = (int(number or 0) for number in f"{numbers or ''};".split(";"))
        row, column, steps = self._row, self._column, first or 1
        if character and character >= " ":
            self._cells[row, column] = character
            column += 1
        elif character == "\n" and row == ROWS - 1:
            self._cells = {(r - 1, c): cell for (r, c), cell in self._cells.items() if r}
        elif command in ("J", "K"):
            start = (row, 0 if first else column) if command == "K" or not first else (0, 0)
            end = (row if command == "K" else ROWS, COLUMNS)
            self._cells = {at: cell for at, cell in self._cells.items() if not start <= at < end}
        elif command:
            row, column = {
                "A": (row - steps, column),
                "B": (row + steps, column),
                "C": (row, column + steps),
                "D": (row, column - steps),
                "G": (row, steps - 1),
                "H": (steps - 1, second - 1),
            }.get(command, (row, column))
        else:
            row, column = row + (character == "\n"), 0 if character == "\r" else column
        self._row, self._column = max(0, min(row, ROWS - 1)), max(0, column)
