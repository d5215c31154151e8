"""Pages on a real terminal: colour, wrapping that knows Chinese, and the live view of a run."""

import re
import time
from collections import deque
from collections.abc import Iterable, Iterator
from typing import TextIO

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderResult
from rich.spinner import Spinner
from rich.text import Text

from codex_workflow.cli.render.page import Line, dim, line

_WIDEST = 110  # longer lines of prose are hard to read
_CJK = "\u2e80-\u9fff\uf900-\ufaff\uff00-\uffef"
# What is kept on one row: a word, or one ideograph, with the punctuation that may not begin a row.
_WORD = re.compile(f"[（「『“《]*(?:[{_CJK}]|[^\\s{_CJK}]+)[，。、；：！？）」』”》,.;:)]*")


def console_on(stream: TextIO) -> Console:
    """A console that prints text as it is given. Rich itself honours NO_COLOR."""
    return Console(file=stream, markup=False, highlight=False, emoji=False)


class Sheet:
    def __init__(self, page: Iterable[Line]) -> None:
        self._page = list(page)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for entry in self._page:
            lead, text = Text.assemble(*entry.lead), Text.assemble(*entry.spans)
            if entry.clip:
                row = lead + text
                if row.cell_len > options.max_width:
                    row = Text.assemble(*entry.lead, *entry.spans[:1])
                row.truncate(options.max_width, overflow="crop" if options.ascii_only else "ellipsis")
                yield row
                continue
            width = max(10, min(options.max_width, _WIDEST) - lead.cell_len)
            for paragraph in text.split(allow_blank=True):
                for row in paragraph.divide(_breaks(paragraph.plain, width)):
                    row.rstrip()
                    yield lead + row
                    lead = Text(" " * lead.cell_len)


def _breaks(text: str, width: int) -> Iterator[int]:
    """The offsets at which to begin a new row. Rich breaks only at spaces, and Chinese has none."""
    start = 0
    for word in _WORD.finditer(text):
        fits = cell_len(word[0]) <= width
        for begin, end in [word.span()] if fits else ((n, n + 1) for n in range(*word.span())):
            if cell_len(text[start:end]) > width:
                yield (start := begin)


class Progress:
    """A spinner, the time so far and the latest activity. Rich draws it from a thread of its own."""

    def __init__(self, console: Console) -> None:
        self.title = "Starting"
        self.recent: deque[str] = deque(maxlen=5)
        self._spinner = Spinner("line" if console.options.ascii_only else "dots", style="cyan")
        self._began = time.monotonic()

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        minutes, seconds = divmod(int(time.monotonic() - self._began), 60)
        self._spinner.update(
            text=Text.assemble(self.title, dim(f"  {minutes}:{seconds:02}  Ctrl-C stops it"))
        )
        yield self._spinner
        yield Sheet(line(dim(text), indent=2, clip=True) for text in self.recent.copy())
