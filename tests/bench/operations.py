"""Every operation through every face that has it, in one tour of a small repository."""

from collections import defaultdict
from statistics import median

from codex_workflow.testing.answers import finding, met, plan_answer, question, review_answer, statuses
from codex_workflow.testing.model import HttpError
from codex_workflow_protocol.operations import OPERATIONS
from tests.bench.lab import HELLO, call_tool
from tests.bench.measuring import expect, time_and_result, timed
from tests.bench.rows import figure

FACES = ("Native", "MCP", "LSP", "CLI")
_SUBJECTS = ("staged", "commit", "paths")


def operations(lab, runs):
    tour = _Tour(lab)
    for number in range(runs + 1):
        for face in FACES:
            tour.take(face)
        if not number:
            tour.samples.clear()
    for face, client in (("Native", tour.native), ("LSP", tour.editor)):
        tour.samples[_name("shutdown"), face].append(timed(client.call, "shutdown"))
    for method in OPERATIONS:
        for subject in (None, *_SUBJECTS) if method == "workflow/reviewOnly" else (None,):
            samples = [tour.samples[_name(method, subject), face] for face in FACES]
            expect(any(samples), f"the tour leaves out {method}")
            yield _name(method, subject), *(figure(median(times), "") if times else "" for times in samples)


def _name(method, subject=None):
    return f"`{method}` with `{subject}`" if subject else f"`{method}`"


class _Tour:
    def __init__(self, lab):
        self.lab = lab
        self.samples = defaultdict(list)
        self.native, self.editor = lab.bridge(), lab.editor().start(lab.repo.path)
        self.mcp = {"agent": lab.bridge(), "host": lab.bridge("--dispatcher")}
        for client in self.mcp.values():
            client.call("initialize", **HELLO)
        self.cwd = str(lab.repo.path)

    def take(self, face):
        self.face = face
        self._planned()
        self._review_only()
        self._subjects()
        self._here()
        self._dispatched()
        self.editor.unread.clear()
        self.native.unread.clear()

    def step(self, method, wanted, cli=None, stdin="", **params):
        """`wanted` is a phase, or a field that must be filled. What the face lacks is done off the clock."""
        operation = OPERATIONS[method]
        if self.face == "CLI" and cli:
            took, result = time_and_result(self.lab.cli, *cli, stdin=stdin, codes=(0, 1))
        elif self.face == "MCP" and operation.tool:
            took, result = time_and_result(call_tool, self.mcp[operation.audience], operation.tool, **params)
        elif self.face == "Native" and operation.audience != "person":
            took, result = time_and_result(self.native.call, method, **params)
        else:
            took, result = time_and_result(self.editor.call, method, **params)
            took = took if self.face == "LSP" else None
        if "phase" in result:
            sound = wanted == "cancelled" or not result.get("error")
            expect(result["phase"] == wanted and sound, (method, result))
        else:
            expect(result[wanted] if wanted else result == {}, (method, result))
        if took is not None:
            subject = next(filter(params.get, _SUBJECTS), None) if method == "workflow/reviewOnly" else None
            self.samples[_name(method, subject), self.face].append(took)
        return result

    def _planned(self):
        lab, step, task = self.lab, self.step, "Raise the limit."
        lab.model.enqueue(plan_answer(questions=[question()]), plan_answer())
        key = step("workflow/start", "waiting_input", ("plan", task), cwd=self.cwd, task=task)["id"]
        ours, work = {"workflowId": key}, {"workflowId": key, "implementationSummary": "Done."}
        answer = ("resume", key, "--answer", "Q1=SQLite")
        step("workflow/continue", "executing", answer, **ours, answers={"Q1": "SQLite"})
        step("workflow/status", "executing", **ours)
        lab.change()
        step("session/turnStopping", "text", cwd=self.cwd)
        findings = [finding(file="app.py", line=1), finding(severity="low", title="The name is vague")]
        lab.model.enqueue(
            HttpError(400), review_answer(findings=findings, criteria=met("C1")), {"conflicts": []}
        )
        expect(self.editor.call("workflow/review", **work)["error"], "the review did not fail")
        step("workflow/resume", "fixing", ("resume", key), **ours)
        step("workflow/waive", "waiting_review_decision", ("waive", key, "F1"), **ours, ids=["F1"])
        step("workflow/decide", "fixing", ("decide", key, "fix"), **ours, decision="fix")
        lab.change()
        lab.model.enqueue(review_answer(earlierFindings=statuses("open", "F2"), criteria=met("C1")))
        step("workflow/review", "waiting_review_decision", ("review",), **work)
        respond = ("respond", key, "pass", "--summary", "Fine.")
        step("workflow/respond", "passed", respond, **ours, verdict="pass", summary="Fine.")
        step("workflow/history", "rounds", ("show", key), **ours)
        lab.repo.commit()

    def _review_only(self):
        lab, step = self.lab, self.step
        lab.change()
        step(
            "workflow/preview",
            "prompts",
            ("review", "--dry-run"),
            cwd=self.cwd,
            implementationSummary="Done.",
        )
        lab.model.enqueue(review_answer(findings=[finding(file="app.py", line=1)]))
        key = step("workflow/reviewOnly", "fixing", ("review",), cwd=self.cwd, implementationSummary="Done.")[
            "id"
        ]
        step("workflow/list", "workflows", ("workflows",))
        step("workflow/reassign", "fixing", ("reassign", key, "other"), workflowId=key, toSessionId="other")
        step("workflow/cancel", "cancelled", ("cancel", key), workflowId=key, sessionId="other")
        step("session/policy", "text", cwd=self.cwd)

    def _subjects(self):
        lab, repo = self.lab, self.lab.repo

        def review(shown, *flags, **subject):
            """Another working file has changed too, and is no part of the subject."""
            repo.write("other.py", (beside := lab.unique("OTHER = ")) + "\n")
            lab.model.enqueue(review_answer())
            params = {"cwd": self.cwd, "implementationSummary": "Done.", **subject}
            view = self.step("workflow/reviewOnly", "passed", ("review", *flags), **params)
            prompt = lab.model.requests[-1].prompt
            expect(view["subject"] and shown in prompt and beside not in prompt, (subject, prompt))
            repo.commit()

        line = lab.change()
        repo.git("add", "app.py")
        review(line, "--staged", staged=True)
        line = lab.change()
        repo.commit()
        review(line, "--commit", "HEAD", commit="HEAD")
        review(lab.change(), "app.py", paths=["app.py"])

    def _here(self):
        lab, step, task = self.lab, self.step, self.lab.unique("Raise the limit to ")
        lab.model.enqueue(plan_answer())
        key = step("workflow/planHere", "executing", ("plan", task), cwd=self.cwd, task=task)["id"]
        line = lab.change().removeprefix("+")
        objection = review_answer(findings=[finding(file="app.py", line=1)], criteria=met("C1"))
        lab.model.enqueue(objection, {"conflicts": []})
        step("workflow/reviewHere", "fixing", ("review",), cwd=self.cwd, implementationSummary="Done.")
        expect(step("workflow/latest", "fixing", cwd=self.cwd)["id"] == key, "another workflow is the latest")
        excerpts = step("workflow/excerpts", "findings", workflowId=key)
        expect(line in str(excerpts["findings"]["F1"]), excerpts)
        self.editor.call("workflow/cancel", workflowId=key)
        step("bridge/examine", "ok", ("doctor",), cwd=self.cwd)
        lab.repo.commit()

    def _dispatched(self):
        lab, step, agent = self.lab, self.step, {"sessionId": self.lab.unique("agent")}
        host = self.native if self.face == "Native" else self.editor
        step("session/attach", "sessionId", **agent, cwd=self.cwd)
        step("session/list", "sessions", ("sessions",))
        plan = {
            "cwd": self.cwd,
            "task": "Raise it.",
            "planMarkdown": "Raise it.",
            "criteria": ["It is higher."],
        }
        dispatch = ("dispatch", "--criterion", "It is higher.")
        ours = {"workflowId": step("workflow/dispatch", "executing", dispatch, "Raise it.", **plan)["id"]}
        step("workflow/queue", "messages", ("queue",))
        message = host.notification("session/message", kind="plan", **ours)
        step("session/ack", None, **agent, messageId=message["messageId"])
        lab.change()
        lab.model.enqueue(review_answer(criteria=met("C1")))
        step("workflow/submit", "executing", **agent, **ours, implementationSummary="Done.")
        message = host.notification("session/message", kind="verdict", **ours)
        host.call("session/ack", **agent, messageId=message["messageId"])
        step("workflow/outcome", "passed", **ours)
        step("session/detach", None, **agent)
        prune = ("prune", "--older-than", "0", "--commit")
        step("workflow/prune", "workflows", prune, olderThanDays=0, commit=True)
