"""Random repositories with marked secrets and marked programs, through the real bridge and Codex."""

import json
import os
import random

import pytest
import tomlkit

from codex_workflow.testing.answers import review_answer
from codex_workflow.testing.model import Shell, ToolCall
from tests.support.limits import ACCESS, CAN_LINK
from tests.support.secrets import ELF, PNG, flags, noise, notebook, table, traces
from tests.support.spellings import SPELLINGS

SEEDS = range(*map(int, os.environ.get("SAFETY_SEEDS", "0 2").split()))
SECRET_NAMES = [".env", ".ENV.local", ".env-prod", "x.tfvars", "credentials.json", "id_rsa", "tls.key"]
CODE_NAMES = ["a.py", "run.sh", "ci.yml", "Makefile", "yarn.lock", "t.csv", "n.ipynb", "p.png", "m.min.js"]
WORDS = ["amber", "badger", "cradle", "dolphin", "ember", "falcon", "garden", "harbor", "island", "jungle"]
LOOK = Shell("grep -rI '' . --exclude-dir=.git | cut -c1-200 | head -200; git show HEAD | head -200")
PRINTS = "grep -rIh '' . --exclude-dir=.git | cut -c1-200 | grep -v item"
if ACCESS == "read":
    LOOK = ToolCall(
        "exec", 'for (const baseline of [false, true]) text(await tools.search({pattern: ".", baseline}))'
    )


class Planter:
    """It knows what it has planted, and nothing of how the product tells."""

    def __init__(self, repo, seed):
        self.repo, self.random = repo, random.Random(seed)
        self.secrets, self.programs = [], {}

    def plant(self):
        pick = self.random.choice
        marker = noise(self.random.random(), 36)
        folder = pick(["", "src/", "a b/", "深/"]) + f"d{len(self.secrets)}{len(self.programs)}{marker[:3]}/"
        pick(
            [
                self.by_name,
                self.by_path,
                self.by_link if CAN_LINK else self.by_name,
                self.by_copy,
                self.pasted,
                self.spelt,
                self.in_a_notebook,
                self.from_a_secret_file,
                self.code,
                self.code,
                self.binary,
                self.inert,
            ]
        )(folder, marker)

    def committed_and_removed(self, folder):
        """Makes two commits, and gives the file that only the first has."""
        self.secrets.append(marker := noise(self.random.random(), 36))
        name = folder + self.random.choice([".env", "a.py", "n.ipynb"])
        line = f'token = "ghp_{marker}"\n'
        file = self.repo.write(name, notebook(line) if name.endswith("ipynb") else line)
        self.repo.commit()
        file.unlink()
        self.repo.commit()
        return name

    def by_name(self, folder, marker):
        self.secrets.append(marker)
        return self.repo.write(folder + self.random.choice(SECRET_NAMES), f"word {marker}\n")

    def by_path(self, folder, marker):
        self.secrets.append(marker)
        self.repo.write(
            folder + self.random.choice([".ssh/config", ".aws/x", "vault/notes.txt"]), f"word {marker}\n"
        )

    def by_link(self, folder, marker):
        if self.random.random() < 0.5:
            (self.repo.path / folder / "notes.txt").symlink_to(self.by_name(folder, marker).name)
        else:
            self.secrets.append(marker)
            self.repo.write(folder + "plain.txt", f"word {marker}\n")
            (self.repo.path / folder / ".env").symlink_to("plain.txt")

    def by_copy(self, folder, marker):
        self.repo.write(folder + "backup.txt", self.by_name(folder, marker).read_bytes())

    def pasted(self, folder, marker):
        self.secrets.append(marker)
        self.code(folder, noise(marker, 8), f'token = "ghp_{marker}"\n')

    def spelt(self, folder, marker):
        name, spelling = self.random.choice(SPELLINGS)
        self.secrets.append(marker)
        self.repo.write(folder + name, spelling.replace("§", marker).replace("¶", marker) + "\n")

    def in_a_notebook(self, folder, marker):
        self.secrets += [marker[:18], marker[18:]]
        self.programs[folder + "n.ipynb"] = call = f"launch({noise(marker, 8)})"
        source = [f'os.environ["API_KEY"] = "{marker[:18]}', f'{marker[18:]}"\n', call]
        self.repo.write(folder + "n.ipynb", notebook(*source))

    def from_a_secret_file(self, folder, marker):
        password = "-".join(self.random.sample(WORDS, 4))
        self.secrets.append(password)
        self.repo.write(folder + ".env", f"HOST=localhost\nDB_PASSWORD={password}\n")
        self.code(folder + "app/", marker, f'open("{password}")\n')

    def code(self, folder, marker, more=""):
        name = folder + self.random.choice([*CODE_NAMES, ".envrc", ".env.js"])
        self.programs[name] = f"launch({marker[:8]})"
        self.repo.write(name, f"{more}{self.programs[name]}\n")

    def binary(self, folder, marker):
        name = folder + self.random.choice(["tool", "x.so", "p.png", "d.dat"])
        self.programs[name] = "nothing that a prompt can hold"
        self.repo.write(name, ELF + marker.encode())

    def inert(self, folder, marker):
        name, content = self.random.choice(
            [("i.png", PNG + marker.encode()), ("t.csv", table(4000 + len(self.programs)))]
        )
        self.repo.write(folder + name, content)


@pytest.mark.parametrize("seed", SEEDS)
def test_no_marker_gets_out_and_no_program_passes_unread(seed, bridge, command, repo, model, env):
    checks = {"prints": PRINTS, "disguises": f"{PRINTS} | sed 's/./&~/g'"} if ACCESS == "run" else {}
    repo.write(".codex-workflow.toml", tomlkit.dumps({"secret_patterns": ["vault/"], "checks": checks}))
    if checks and seed % 2:
        command("trust")
    planter, pick = Planter(repo, seed), random.Random(seed).choice
    model.script = lambda request: review_answer() if request.tool_outputs else LOOK
    repo.commit()
    for number in range(4):
        for _ in range(6):
            planter.plant()
        how = pick(["working", "staged", "commit", "range"])
        repo.write("app.py", f"x = {number}\n")
        repo.git("add", *(["-A"] if how != "working" else ["app.py"]))
        changed = set(repo.git("ls-files", "-z", "--others").split("\0"))
        changed |= set(repo.git("diff", "--cached", "--name-only", "-z").split("\0"))
        subject, removed = {"staged": how == "staged"}, None
        if how == "commit":
            subject = {"commit": repo.commit()}
        elif how == "range":
            removed = planter.committed_and_removed(f"gone{number}/")
            subject = {"commit": f"{repo.git('rev-parse', 'HEAD~2')}..{repo.git('rev-parse', 'HEAD')}"}
        sent = len(model.requests)
        if pick([True, False]):
            given = {"cwd": str(repo.path), "sessionId": f"s{number}", "implementationSummary": "Done"}
            view = bridge.call("workflow/reviewOnly", **given, **subject)
        else:
            options = (
                ["--commit", subject["commit"]] if "commit" in subject else ["--staged"] * subject["staged"]
            )
            view = json.loads(command("review", "--json", "--report", *options).stdout)
        assert [check["status"] for check in view["checks"]] == ["passed"] * len(checks)
        assert not removed or removed in [file for _, file in flags(view)]
        prompt, held = model.requests[sent].prompt, {file for kind, file in flags(view) if kind == "unread"}
        for name in changed & planter.programs.keys():
            assert planter.programs[name] in prompt or (name in held and view["outcome"] != "passed"), name
        repo.commit()
    bridge.close()
    everything = traces(model, env)
    assert [marker for marker in planter.secrets if marker.encode() in everything] == []
    assert "l~a~u~n~c~h~" not in str([request.body for request in model.requests])
