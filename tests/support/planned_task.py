"""One task, with a plan of two criteria, for the tests of steering."""

from codex_workflow.testing.answers import finding, met, plan_answer, review_answer, statuses
from tests.support.commands import BUGGY as BUGGY
from tests.support.commands import FIXED as FIXED
from tests.support.commands import NO_CONFLICTS as NO_CONFLICTS

MEAN, MEDIAN, MODE = "mean() exists.", "median() exists.", "mode() exists."


def planning(*texts, **fields):
    return plan_answer(criteria=[{"id": f"C{n}", "text": text} for n, text in enumerate(texts, 1)], **fields)


PLAN = planning(MEAN, MEDIAN, planMarkdown="Add mean and median.")


def failing(**fields):
    criteria = met("C1") + statuses("unmet", "C2")
    return review_answer(**{"findings": [finding(file="stats.py", line=2)], "criteria": criteria} | fields)


def standing(view):
    return {item["id"]: item["status"] for item in (*view["findings"], *view["criteria"])}
