"""Large synthetic repositories."""

import subprocess
import time
from copy import copy
from functools import cache
from random import Random

from tests.support.git import Repo

_LINES = 30  # about 1 kB a file
_FILLER_LINES = 156  # which make that 8.3 kB


class Project:
    """A packed, checked-out repository of distinct source files, ten to a folder, three folders deep."""

    def __init__(self, lab, files, bulky=False):
        self._lab, self._bulky = lab, bulky
        self.repo = lab.new_repo()
        self.paths = [f"src/part{n // 1000}/unit{n // 10 % 100}/module{n % 10}.py" for n in range(files)]
        command = ["git", "fast-import", "--quiet"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, cwd=self.repo.path, env=lab.env) as git:
            git.stdin.write(b"commit refs/heads/main\ncommitter T <t@example.com> 0 +0000\ndata 0\n")
            git.stdin.write(b"from refs/heads/main^0\n")
            for number, path in enumerate(self.paths):
                text = "".join(self._source(number))
                git.stdin.write(f"M 100644 inline {path}\ndata {len(text)}\n{text}\n".encode())
        self.check_out()

    def check_out(self):
        """Bring the files to HEAD, with an index that git trusts."""
        self.repo.git("reset", "-q", "--hard")
        time.sleep(1.1)  # git reads again every file that is as new as the index
        self.repo.git("update-index", "--refresh", "--force-write-index")

    def in_worktree(self, folder):
        other = copy(self)
        other.repo = Repo(folder)
        return other

    def edit(self, count, first=0):
        """Put a new line in `count` evenly spread files, and return it as a diff shows it."""
        line = self._lab.unique("LIMIT = ")
        for number in range(first, len(self.paths), len(self.paths) // count):
            lines = self._source(number)
            lines[_LINES // 2] = line + "\n"
            self.repo.write(self.paths[number], "".join(lines))
        return "+" + line

    def add_commits(self, count, files_each):
        """Commits on `main`, with the messages `Step 0`, `Step 1` and so on."""
        stream = []
        for step in range(count):
            stream.append(f"commit refs/heads/main\ncommitter T <t@example.com> {step} +0000\n")
            stream.append(f"data <<END\nStep {step}\nEND\n" + ("" if step else "from refs/heads/main^0\n"))
            for turn in range(step * files_each, (step + 1) * files_each):
                number = turn * 37 % len(self.paths)
                text = "".join([*self._source(number), f"step = {step}\n"])
                stream.append(f"M 100644 inline {self.paths[number]}\ndata {len(text)}\n{text}\n")
        self.repo.git("fast-import", "--quiet", stdin="".join(stream).encode())
        self.check_out()

    def _source(self, number):
        lines = [f"value_{number}_{line} = scale({line}, base=10)\n" for line in range(_LINES)]
        start = number % 500 * _FILLER_LINES
        return lines + _filler()[start : start + _FILLER_LINES] if self._bulky else lines


@cache
def _filler():
    """Lines that compress to about a quarter, as source code does."""
    bits = Random(0).getrandbits
    return [
        f"result_{bits(16):04x} = lookup(table_{bits(16):04x}, key=0x{bits(20):05x})\n"
        for _ in range(500 * _FILLER_LINES)
    ]
