"""Every operation through every face that has it, in one tour of a small repository."""

import json
from collections import defaultdict
from statistics import median

from codex_workflow.testing.answers import (
    finding,
    met,
    plan_answer,
    question,
    reply_answer,
    review_answer,
    statuses,
)
from codex_workflow.testing.model import HttpError
from codex_workflow_protocol.operations import OPERATIONS
from tests.bench.lab import COMMAND, HELLO, call_tool
from tests.bench.measuring import expect, time_and_result, timed
from tests.bench.rows import figure

FACES = ("Native", "MCP", "LSP", "CLI")
_VARIANTS = {
    "workflow/start": ("with `planMarkdown`",),
    "workflow/resume": ("taking a plan over",),
    "workflow/reviewOnly": tuple(f"with `{name}`" for name in ("staged", "commit", "paths", "reportOnly")),
    "workflow/decide": ("accepting a blocker",),
    "workflow/history": ("as `show --sarif`", "as `show --annotations`"),
}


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
        for name in (_name(method, variant) for variant in ("", *_VARIANTS.get(method, ()))):
            samples = [tour.samples[name, face] for face in FACES]
            expect(any(samples), f"the tour leaves out {name}")
            yield name, *(figure(median(times), "") if times else "" for times in samples)


def _name(method, variant=""):
    return f"`{method}` {variant}".strip()


def _confirmed(client, tool, arguments):
    call = client.begin("tools/call", name=tool, arguments=arguments)
    asked = client.read()
    expect(asked.get("method") == "elicitation/create", asked)
    yes = {"action": "accept", "content": {"confirm": True}}
    client.write(json.dumps({"jsonrpc": "2.0", "id": asked["id"], "result": yes}).encode())
    return client.result(call)["structuredContent"]


class _Tour:
    def __init__(self, lab):
        self.lab = lab
        self.samples = defaultdict(list)
        self.native, self.editor = lab.bridge(), lab.editor().start(lab.repo.path)
        self.mcp = {"agent": lab.bridge(), "host": lab.bridge("--dispatcher")}
        for client in self.mcp.values():
            client.call("initialize", **HELLO | {"capabilities": {"elicitation": {}}})
        self.cwd = str(lab.repo.path)

    def take(self, face):
        self.face = face
        self._planned()
        self._review_only()
        self._subjects()
        self._steered()
        self._taken_over()
        self._here()
        self._dispatched()
        self.editor.unread.clear()
        self.native.unread.clear()

    def step(self, method, wanted, cli=None, stdin="", variant="", **params):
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
            expect(result[wanted] if wanted else not any(result.values()), (method, result))
        if took is not None:
            self._note(took, method, variant)
        return result

    def _note(self, took, method, variant):
        self.samples[_name(method, variant), self.face].append(took)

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
        step(
            "workflow/reassign",
            "fixing",
            ("reassign", key, "other", "--force"),
            workflowId=key,
            toSessionId="other",
        )
        step("workflow/cancel", "cancelled", ("cancel", key), workflowId=key, sessionId="other")
        step("session/policy", "text", cwd=self.cwd)

    def _subjects(self):
        lab, repo = self.lab, self.lab.repo

        def review(shown, *flags, **subject):
            """Another working file has changed too, and is no part of the subject."""
            repo.write("other.py", (beside := lab.unique("OTHER = ")) + "\n")
            lab.model.enqueue(review_answer())
            params = {"cwd": self.cwd, "implementationSummary": "Done.", **subject}
            variant = f"with `{next(iter(subject))}`"
            self.step("workflow/reviewOnly", "passed", ("review", *flags), variant=variant, **params)
            prompt = lab.model.requests[-1].prompt
            expect(shown in prompt and beside not in prompt, (subject, prompt))
            repo.commit()

        line = lab.change()
        repo.git("add", "app.py")
        review(line, "--staged", staged=True)
        line = lab.change()
        repo.commit()
        review(line, "--commit", "HEAD", commit="HEAD")
        review(lab.change(), "app.py", paths=["app.py"])

    def _steered(self):
        lab, step, task, draft = self.lab, self.step, "Raise the limit.", "Edit app.py."
        lab.model.enqueue(plan_answer(concerns=["It has no test."]))
        plan, drafted = ("plan", task, "--draft", "-"), {"cwd": self.cwd, "task": task, "planMarkdown": draft}
        view = step("workflow/start", "executing", plan, draft, "with `planMarkdown`", **drafted)
        expect(view["concerns"] and draft in lab.model.requests[-1].prompt, view)
        ours, named = {"workflowId": (key := view["id"])}, ("--id", key)
        lab.model.enqueue(plan_answer())
        step(
            "workflow/amend",
            "executing",
            ("amend", "Only by one.", *named),
            **ours,
            instruction="Only by one.",
        )
        lab.change()
        objection = review_answer(findings=[finding(file="app.py", line=1)], criteria=met("C1"))
        lab.model.enqueue(objection)
        report = {"cwd": self.cwd, "implementationSummary": "Done.", "reportOnly": True}
        step("workflow/reviewOnly", "reported", ("review", "--report"), variant="with `reportOnly`", **report)
        lab.model.enqueue(objection, {"conflicts": []}, reply_answer("Because."))
        self.editor.call("workflow/review", **ours, implementationSummary="Done.")
        view = step("workflow/ask", "fixing", ("ask", "Why?", *named), **ours, question="Why?")
        expect(view["answer"] == "Because.", view)
        for flag in ("--sarif", "--annotations") if self.face == "CLI" else ():
            took, text = time_and_result(lab.run, COMMAND, "show", key, flag)
            expect("Empty input crashes" in text, text)
            self._note(took, "workflow/history", f"as `show {flag}`")
        self._accept_blocker(key)
        lab.repo.commit()

    def _accept_blocker(self, key):
        """It takes a person, whom the native face cannot reach. Over MCP they say yes at once."""
        params, variant = {"workflowId": key, "decision": "accept"}, "accepting a blocker"
        if self.face == "MCP":
            took, result = time_and_result(_confirmed, self.mcp["agent"], "codex_workflow_decide", params)
            expect(result.get("phase") == "passed", result)
            self._note(took, "workflow/decide", variant)
        elif self.face == "Native":
            self.editor.call("workflow/decide", **params)
        else:
            self.step("workflow/decide", "passed", ("decide", key, "accept"), variant=variant, **params)

    def _taken_over(self):
        """The terminal has no session, and so takes nothing over."""
        lab, ended, heir = self.lab, self.lab.unique("ended"), self.lab.unique("heir")
        lab.model.enqueue(plan_answer())
        key = self.editor.call("workflow/start", cwd=self.cwd, task="Raise it.", sessionId=ended)["id"]
        self.editor.call("session/detach", sessionId=ended)
        self.step(
            "workflow/resume", "executing", variant="taking a plan over", workflowId=key, sessionId=heir
        )
        self.editor.call("workflow/cancel", workflowId=key, sessionId=heir)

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
        step("usage/report", "spent", ("usage",))
        step("checks/try", "checks", cwd=self.cwd, checks={"nothing": "true"})
        step("checks/trust", None, ("trust", "--revoke"), cwd=self.cwd, revoke=True)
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
