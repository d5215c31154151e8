"""Findings beside the known defects, for a judge who must not know which tool made them."""

import json
import tomllib

_HOW = """\
Judge each finding with one line of TOML in the file of matches:

    0a1b2c3d = ["D1"]  # it describes these known defects
    0a1b2c3d = true    # it is a real problem of this commit, but running the code cannot show it
    0a1b2c3d = false   # it is wrong, was there before, or is nothing that a maintainer would want mended

If it is a new defect and you have confirmed it by running the code, add it at the end of its case, with no
`fix`. It is then known, to every tool.
"""


def load_results(folder):
    return [json.loads(file.read_bytes()) for file in sorted(folder.glob("*.json"))]


def load_matches(path):
    return tomllib.loads(path.read_text(encoding="utf-8")) if path.exists() else {}


def unjudged(case, results, matches):
    """In the order of their random ids. A match with a defect that the case lacks is no judgement."""

    def judged(match):
        if isinstance(match, list):
            return match and all(defect in case["defects"] for defect in match)
        return isinstance(match, bool)

    findings = [each for result in results if result["case"] == case["name"] for each in result["findings"]]
    return sorted((each for each in findings if not judged(matches.get(each["id"]))), key=lambda f: f["id"])


def sheet(cases, results, matches):
    """Whether a finding blocks is left out: it could sway the judge, and hints at the tool."""
    yield _HOW
    for case in cases.values():
        if findings := unjudged(case, results, matches):
            yield f"# {case['name']}: {case['repository']} at {case['commit']}\n"
            for name, defect in case["defects"].items():
                yield f"Known defect {name}, in {defect['file']}: {defect['text']}\n"
            if not case["defects"]:
                yield "It has no known defects.\n"
            for each in findings:
                yield f"## {each['id']}: {each['title']}\n{each['file']}:{each['line']}\n{each['body']}\n"
