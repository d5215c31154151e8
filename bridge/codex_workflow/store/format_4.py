"""Converts the records of format 3, and makes rows of the passes and findings that they contained.

Nothing outside the migrations knows an older format. This works on plain JSON, so that it does not change
when the models do. A record that is damaged stays as it is.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

import apsw

from codex_workflow.workflow.changes import Edit
from codex_workflow.workflow.continuation import CLEARED, FINAL, SAMPLE, Place
from codex_workflow.workflow.omissions import SECRET
from codex_workflow.workflow.spelling import named_path
from codex_workflow.workspace.diff.scope import Scope
from codex_workflow.workspace.forms.locks import is_lock_file
from codex_workflow.workspace.git.repository import Repositories
from codex_workflow.workspace.git.trees import algorithm_of
from codex_workflow.workspace.snapshot.archive import Archive, all_folders_above
from codex_workflow.workspace.snapshot.snapshot_file import absorb, read_snapshot_file, snapshot_path
from codex_workflow.workspace.snapshot.versions import Versions
from codex_workflow.workspace.workspaces import Workspaces
from codex_workflow_protocol.errors import WorkflowError

Json = dict[str, Any]

# Each value of the new record, with the old fields that go into it: `new=old`, or one name for both.
_GROUPS = {
    "site": "cwd root repository branch commit",
    "work": "start baseline head baseRef selection submitted reportOnly",
    "rules": "project addedSecrets guidanceNames nudgeLimit planApproval",
    "task": "text=task questions clarifications draft concerns planMarkdown assumptions amendments amended",
    "allowance": "limit=cycleLimit used=reviewCycles before=cyclesBefore attempts=reviewAttempt repeats "
    "restless partBytes=partLimit blockedBecause note=decisionNote",
    "verdict": "selection=judged basis at=judgedAt checks unread coverage thorough focus",
}
_KEPT = (
    "id revision updatedAt sessionId phase planner reviewer ledger rounds checkRuns job error "
    "submissionState notices access guidance answer lastQuestion"
)
_FLAGS = ("unread", "credential", "check")


def convert(db: apsw.Connection, state_dir: Path, read_only: bool) -> None:
    rows = db.execute("SELECT record FROM workflows WHERE json_valid(record) ORDER BY judged_at, updated_at")
    converter = _Converter(db, state_dir, read_only)
    for (text,) in rows.fetchall():
        with suppress(KeyError, TypeError), db:
            converter.convert(json.loads(str(text)))


class _Converter:
    def __init__(self, db: apsw.Connection, state_dir: Path, read_only: bool) -> None:
        self._db, self._state_dir, self._read_only = db, state_dir, read_only
        self._repos = Repositories(state_dir / "snapshots", lambda: None, read_only)
        self._places: dict[str, Place] = {}

    def convert(self, old: Json) -> None:
        self._file = snapshot_path(self._repos.home, old.get("repository") or old["root"])
        if old.get("branch") is None:
            old |= self._whereabouts(old)
        old["start"] = old.get("start") or _fields(old, "baseline head commit at=updatedAt")
        old["basis"] = old.get("basis") or _fields(old, "baseline head")
        if not self._file.exists():
            self._file = snapshot_path(self._repos.home, old["repository"])
        new = _regrouped(old)
        for passed in _passes_in(old):
            self._add_pass(old, passed)
        if old["rounds"] and old["coverage"] and not old.get("unread"):
            new["verdict"]["read"] = self._change(_latest_pass(old))
        new["reviewer"]["hasRead"] = old["reviewer"].get("seen") == _fingerprint(old)
        if (old["job"] or {}).get("role") == "reviewer":
            self._convert_job(old, new)
        self._add_findings(old)
        is_again = (new["job"] or {}).get("fingerprint") == _fingerprint(old) or old.get("amended")
        self._db.execute(
            "UPDATE workflows SET record = ?, repository = ?, branch = ?, doubted = ? WHERE id = ?",
            (
                *(json.dumps(new, ensure_ascii=False), old["repository"], old["branch"]),
                *(_fingerprint(old) if is_again and old["phase"] not in FINAL else "", old["id"]),
            ),
        )

    def _whereabouts(self, old: Json) -> Json:
        """The repository, branch and commit of a format 1 record.

        Format 1 stored only a worktree's root. It kept a snapshot file for each root, which this merges into
        the repository's, and it noted the branch of one loop in a separate file.
        """
        root = old["root"]
        if root not in self._places:
            self._places[root] = Place(root, root, "")
            with suppress(WorkflowError):  # the folder is gone
                self._places[root] = Workspaces(self._state_dir, read_only=True).place(root)
        _, repository, branch, commit, _ = self._places[root]
        shared = snapshot_path(self._repos.home, repository)
        if self._file != shared and self._file.exists() and not self._read_only:
            absorb(shared, self._file, lambda: None)
            self._file.unlink()
        name = sha256(json.dumps([root], ensure_ascii=False).encode()).hexdigest()[:32]
        with suppress(OSError, ValueError):  # there is none, or there was no commit then
            workflow_id, at, noted = (self._state_dir / "branches" / name).read_text("utf-8").splitlines()
            if workflow_id == old["id"]:
                commit, branch = at, f"@{at}" if noted == "HEAD" else noted
        taken = (
            "SELECT 1 FROM workflows WHERE (session_id, lane, repository, branch) = (?, '', ?, ?) AND active"
        )
        if (
            old["phase"] not in FINAL
            and self._db.execute(taken, (old["sessionId"], repository, branch)).fetchall()
        ):
            branch = f"@{old['id']}"
        return {"repository": repository, "branch": branch, "commit": commit}

    def _change(self, passed: Json) -> Json | None:
        """None if its snapshots are lost."""
        old, new, coverage = passed["basis"]["baseline"], passed["content"], passed["coverage"]
        scope = Scope(passed["selection"].get("paths", ()), passed["selection"].get("exclude", ()))
        own = {
            each["path"] for each in coverage["omitted"] if each["reason"] == SECRET and not each.get("held")
        }
        named = {*coverage["reviewed"], *(each["path"] for each in coverage["omitted"])}
        with suppress(WorkflowError), read_snapshot_file(self._file) as store:
            versions = Versions(Archive(store, self._repos, algorithm_of(bytes.fromhex(new))))
            edits = [e for e in versions.edits(old, new) if _path(e) in scope and e.path not in own]
            # The coverage has a renamed file under its new name alone.
            edits = versions.with_renames(edits, [edit.path for edit in edits if edit.path not in named])
            return {"old": old, "new": new, "edits": edits}
        return None

    def _add_pass(self, old: Json, passed: Json) -> None:
        if not (change := self._change(passed)):
            return
        items = [*old["ledger"]["entries"], *old["ledger"]["criteria"]]
        until = max(n for n, each in enumerate(old["rounds"]) if each["fingerprint"] == passed["content"])
        settled = {key for each in old["rounds"][: until + 1] for key in each["settled"]}
        body = (
            change
            | _fields(passed, "at coverage checks notes amendments")
            | {
                "workflowId": old["id"],
                "by": old["rounds"][until].get("by", "reviewer"),
                "demands": None if old["task"] == "" else old["id"],
                "scope": passed["selection"].get("description") or "the changes that were reviewed",
                "waivers": {_key(old, item): item["id"] for item in items if item["id"] in passed["waived"]},
                "settled": [_key(old, item) for item in items if item["id"] in settled],
            }
        )
        text = json.dumps(body, ensure_ascii=False)
        row = (old["repository"], old["id"], sha256(text.encode()).hexdigest(), change["new"], text)
        for (number,) in self._db.execute(
            "INSERT OR IGNORE INTO passes VALUES (NULL, ?, ?, ?, ?, ?) RETURNING number", row
        ).fetchall():
            for path, before, after, source in change["edits"]:
                files = [(path, None, after), (source, before, None)] if source else [(path, before, after)]
                values = ((old["repository"], name, number, *versions) for name, *versions in files)
                self._db.executemany("INSERT INTO pass_files VALUES (?, ?, ?, ?, ?)", values)

    def _add_findings(self, old: Json) -> None:
        """In format 3, reports and the criteria of cancelled plans bound no later workflow. That stays so."""
        if old.get("reportOnly") or not old["rounds"]:
            return
        criteria = map(_as_entry, old["ledger"]["criteria"] if old["phase"] != "cancelled" else ())
        reviewed = (old["coverage"] or {}).get("reviewed", [])
        last_pass = self._db.execute("SELECT ifnull(max(number), 0) FROM passes").get
        for entry in (*old["ledger"]["entries"], *criteria):
            key, status, is_flag = _key(old, entry), entry["status"], entry.get("kind") in _FLAGS
            known = "SELECT status FROM findings WHERE repository = ? AND key = ?"
            earlier = self._db.execute(known, (old["repository"], key)).get
            blocks = status == "open" and entry["blocking"] and not (is_flag and entry["file"])
            # Once any workflow had resolved or waived a blocker, it was no longer passed on.
            if earlier not in (None, "open") or not (blocks or status in ("waived", "withdrawn", "resolved")):
                continue
            seen = {"baseline": old["basis"]["baseline"], "content": _fingerprint(old), "after": last_pass}
            seen["paths"] = reviewed[:SAMPLE]
            seen |= {
                "file": entry["file"],
                "anchor": entry.get("anchor"),
                "inProgress": not old.get("judged", {}).get("commit"),
            }
            body = {
                "key": key,
                "workflowId": old["id"],
                "entry": entry,
                "path": entry["file"] or next(iter(reviewed), ""),
                "roundsLeft": 0 if old["phase"] == "blocked" else None,
                "sightings": [] if status == "resolved" else [seen],
                "openOn": [_fingerprint(old)],
            }
            row = (
                old["repository"],
                key,
                old["id"],
                status,
                body["path"],
                json.dumps(body, ensure_ascii=False),
            )
            self._db.execute("INSERT OR REPLACE INTO findings VALUES (?, ?, ?, ?, ?, ?)", row)

    def _convert_job(self, old: Json, new: Json) -> None:
        """Its stored answers are kept only if they are about the very diff that it will now make."""
        job, seen = new["job"], old["reviewer"].get("seen")
        entries = new["ledger"]["entries"]
        for entry in job.pop("inherited", ()):
            entries.append(entry | {"id": f"F{len(entries) + 1}", "disputes": [], "note": ""})
        if job.get("secretPatterns") is not None:
            job["secretPatterns"] += old.get("denied", ())
        job["needsModel"] = not job.pop("checksOnly", False)
        omitted = (old["coverage"] or {}).get("omitted", ())
        goes_on = (
            old["basis"]["baseline"] == old["baseline"]
            and old.get("judged") == old.get("selection")
            and not any(each.get("held") for each in omitted)
            and not (job.get("reviewers") and not old.get("thorough"))
        )
        job["start"] = seen if goes_on else None
        if (seen and not goes_on) or (job.pop("lacksGenerated", False) and self._has_generated(old)):
            job["steps"] = {key: step for key, step in job["steps"].items() if key.startswith("check/")}
            job["turnKey"] += "+"
            job["start"] = None

    def _has_generated(self, old: Json) -> bool:
        """The diffs of format 1 left out lock files, and minified and generated ones."""
        baseline, content = old["baseline"], old["job"]["fingerprint"]
        with suppress(WorkflowError), read_snapshot_file(self._file) as store:
            archive = Archive(store, self._repos, algorithm_of(bytes.fromhex(content)))
            paths = [*map(_path, Versions(archive).edits(baseline, content))]
            names = [folder + b".gitattributes" for folder in all_folders_above(paths)]
            rules = b"".join(archive.files(bytes.fromhex(baseline), names).values())
            return b"linguist-generated" in rules or any(is_lock_file(p) or b".min." in p for p in paths)
        return False


def _regrouped(old: Json) -> Json:
    new = _fields(old, _KEPT) | {name: _fields(old, fields) for name, fields in _GROUPS.items()}
    new["task"]["planned"] = old["mode"] == "planned"
    new["rules"]["userSecrets"] = [*old.get("homeSecrets", ()), *old.get("denied", ())]
    if old["origin"] == "codex_bridge":
        new["dispatch"] = _fields(old, "requestId=dispatchId digest=dispatchDigest threadId=codexThreadId")
    return new


def _fields(old: Json, names: str) -> Json:
    pairs = (name.partition("=") for name in names.split())
    return {name: old[was or name] for name, _, was in pairs if (was or name) in old}


def _passes_in(old: Json) -> Iterator[Json]:
    """The passes that stood, oldest first. A later verdict on the same content undid a pass."""
    verdicts = {each["fingerprint"]: each["verdict"] for each in old["rounds"]}
    yield from (
        each for each in old.get("earlierPasses", ()) if each["waived"] or verdicts[each["content"]] == "pass"
    )
    entries, criteria = old["ledger"]["entries"], old["ledger"]["criteria"]
    blocks = any(e["status"] == "open" and e["blocking"] for e in entries) or any(
        c["status"] == "unmet" for c in criteria
    )
    was_clear = old["rounds"] and not (blocks or old.get("unread") or old.get("amended"))
    if old["phase"] in CLEARED or (old["phase"] == "cancelled" and was_clear):
        yield _latest_pass(old)


def _latest_pass(old: Json) -> Json:
    entries, criteria = old["ledger"]["entries"], old["ledger"]["criteria"]
    return _fields(old, "basis coverage amendments") | {
        "content": _fingerprint(old),
        "at": old["rounds"][-1]["at"],
        "selection": old.get("judged", {}),
        "checks": [check | {"output": "", "baselineOutput": ""} for check in old.get("checks", ())],
        "waived": [item["id"] for item in (*entries, *criteria) if item["status"] == "waived"],
        "notes": [f"{entry['id']}: {entry['title']}" for entry in entries if entry["status"] == "open"],
    }


def _as_entry(criterion: Json) -> Json:
    status = {"unmet": "open", "waived": "waived"}.get(criterion["status"], "accepted")
    title = f"A criterion of the plan is unmet: {' '.join(criterion['text'].split())[:200]}"
    fixed = {"severity": "high", "blocking": True, "file": None, "line": None}
    return fixed | {"id": criterion["id"], "status": status, "title": title, "body": criterion["text"]}


def _key(old: Json, item: Json) -> str:
    if item.get("kind") in _FLAGS and item["file"]:
        return f"{item['kind']} {item.get('cause')} {item['file']}"
    return item.get("origin") or f"{old['id']}:{item['id']}"


def _fingerprint(old: Json) -> str:
    return str(old["rounds"][-1]["fingerprint"]) if old["rounds"] else ""


def _path(edit: Edit) -> bytes:
    return named_path(edit.path) or b""
