"""Large synthetic repositories."""

import subprocess
import time

_LINES = 30  # about 1 kB a file


class Project:
    """A packed, checked-out repository of distinct source files, ten to a folder, three folders deep."""

    def __init__(self, lab, files):
        self._lab = lab
        self.repo = lab.new_repo()
        self._paths = [f"src/part{n // 1000}/unit{n // 10 % 100}/module{n % 10}.py" for n in range(files)]
        stream = [
            "commit refs/heads/main\ncommitter T <t@example.com> 0 +0000\ndata 0\nfrom refs/heads/main^0\n"
        ]
        for number, path in enumerate(self._paths):
            text = "".join(_source(number))
            stream.append(f"M 100644 inline {path}\ndata {len(text)}\n{text}\n")
        data = "".join(stream).encode()
        subprocess.run(
            ["git", "fast-import", "--quiet"], input=data, cwd=self.repo.path, env=lab.env, check=True
        )
        self.repo.git("reset", "-q", "--hard")
        time.sleep(1.1)  # git reads again every file that is as new as the index
        self.repo.git("update-index", "--refresh", "--force-write-index")

    def edit(self, count):
        """Put a new line in `count` evenly spread files, and return it as a diff shows it."""
        line = self._lab.unique("LIMIT = ")
        for number in range(0, len(self._paths), len(self._paths) // count):
            lines = _source(number)
            lines[_LINES // 2] = line + "\n"
            self.repo.write(self._paths[number], "".join(lines))
        return "+" + line


def _source(number):
    return [f"value_{number}_{line} = scale({line}, base=10)\n" for line in range(_LINES)]
