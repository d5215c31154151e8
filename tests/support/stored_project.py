"""The project that the stored workflows are about, and how their state folders are restored.

The fixtures name commits and trees by id, so what these functions write must never change.
"""

import json
from contextlib import closing
from hashlib import sha256
from pathlib import Path

import apsw

from tests.support.git import Repo

STORES = Path(__file__).parents[1] / "fixtures" / "stores"
TABLES = ("a.txt", "b.txt", "c.txt")  # at 4000 bytes a part, each rewritten one is a part of its own
DRAFT = "A draft that was never committed.\n"


def create_project(path):
    repo = Repo.init(path, "--object-format=sha1")
    repo.write("README.md", "# Example\n")
    repo.write("app.py", "OWNER = None\nVERSION = 0\n")
    commit(repo, "main")
    return repo


def commit(repo, branch, *parents):
    """Commit the working files at a fixed time, so that the commit always has the same id."""
    repo.git("add", "-A")
    lines = (
        f"tree {repo.git('write-tree')}",
        *(f"parent {repo.git('rev-parse', parent)}" for parent in parents),
        *(f"{role} Test <test@example.com> 1800000000 +0000" for role in ("author", "committer")),
        f"\nWork on {branch}\n",
    )
    text = repo.write(".git/next-commit", "\n".join(lines))
    repo.git("update-ref", f"refs/heads/{branch}", repo.git("hash-object", "-w", "-t", "commit", text))


def clean(repo):
    repo.git("reset", "-q", "--hard")
    repo.git("clean", "-q", "--force")


def work(repo, name, version=1):
    """Each workflow has content of its own, so that none is given the verdict of another."""
    repo.write("app.py", f"OWNER = {name!r}\nVERSION = {version}\n")


def fill_tables(repo, version):
    for name in TABLES:
        repo.write(name, "".join(f"{name} {version} {'.' * 100}\n" for _ in range(10)))


def create_gate_project(path):
    """The project of `format-3-gate`, on `main`, with the branches `chain`, `checked` and `risky`."""
    repo = create_project(path)
    repo.write("chain.py", _listing("link"))
    repo.write("before.py", _listing("moved"))
    commit(repo, "main", "main")
    repo.git("switch", "-qc", "chain", "main")
    for number in range(3):
        extend_chain(repo, number)
        commit(repo, "chain", "chain")
    repo.git("switch", "-qc", "checked", "main")
    repo.write(".codex-workflow.toml", '[checks]\npresent = "test -f checked.py"\n')
    commit(repo, "checked", "checked")
    repo.git("switch", "-qc", "risky", "main")
    own_file(repo, "risky")
    commit(repo, "risky", "risky")
    repo.git("switch", "-q", "main")
    return repo


def own_file(repo, name, version=1):
    """It shares no line with the file of another name. Findings are on line 2, which every version has."""
    lines = (f"def {name}(values):", f"    return {name}_sum(values) / len(values)")
    repo.write(f"{name}.py", "\n".join((*lines, f"{name.upper()} = {version}\n")))


def extend_chain(repo, number):
    repo.write("chain.py", _listing("link") + "".join(f"step_{n} = {n}\n" for n in range(number + 1)))


def rename_and_edit(repo):
    """An untracked secret file and an image lie beside the renamed file."""
    (repo.path / "before.py").unlink()
    repo.write("after.py", _listing("moved") + "edited = True\n")
    repo.write(".env", "MODE=local\n")
    repo.write("logo.png", b"\x89PNG\r\n\x1a\n" + bytes(8))


def add_program(repo, version=1):
    """No model can read it, so a person has to waive it."""
    repo.write("tool.so", b"\x7fELF" + bytes(11) + bytes([version]))


def _listing(name):
    return "".join(f"{name}_{n} = {n}\n" for n in range(10))


def restore(state, fixture, root):
    """Write the files of a state folder as their program left them. Returns the records, by session."""
    (state / "snapshots").mkdir(parents=True)
    if (STORES / f"{fixture}.snapshots.sql").exists():
        file = state / "snapshots" / f"{sha256(bytes(root)).hexdigest()[:32]}.db"
        with closing(apsw.Connection(str(file))) as db:
            db.execute(_dump(f"{fixture}.snapshots.sql", root)).fetchall()
    with closing(apsw.Connection(str(state / "store.sqlite3"))) as db:
        db.execute(_dump(f"{fixture}.sql", root)).fetchall()
        rows = db.execute("SELECT session_id, record FROM workflows")
        return {session: json.loads(record) for session, record in rows}


def other_rows(state):
    """Everything in the store but the records."""
    with closing(apsw.Connection(str(state / "store.sqlite3"))) as db:
        db.row_trace = lambda cursor, row: dict(zip((c[0] for c in cursor.description), row, strict=True))
        tables = ("workflows", "leases", "messages", "usage", "sessions", "nudges")
        rows = {table: db.execute(f"SELECT * FROM {table} ORDER BY rowid").fetchall() for table in tables}
    for row in rows["workflows"]:
        del row["record"]
    return rows


def _dump(name, root):
    text = (STORES / name).read_text(encoding="utf-8")
    for placeholder, value in (("$ROOT_IN_JSON", json.dumps(str(root))[1:-1]), ("$ROOT", str(root))):
        text = text.replace(placeholder, value.replace("'", "''"))
    return text
