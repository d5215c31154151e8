"""Each tool's totals for a set of cases, with ratios to `codex review`."""

from collections import defaultdict
from statistics import mean

from tests.bench.rows import figure, table_line


def measures(result, case, matches):
    """None stands for what this run could not measure."""
    findings, requests = result["findings"], result["requests"]
    blockers = [each for each in findings if each["blocking"]]

    fixed = {name for name, defect in case["defects"].items() if "fix" in defect}

    def found(among):
        return set().union(*(matches[each["id"]] for each in among if isinstance(matches[each["id"]], list)))

    def kilobytes(sizes):
        return sum(sizes) / 1000 if result["answered_by"] == "relay" else None

    quality = {
        "Known defects": len(case["defects"]),
        "… found": len(found(findings)),
        "… found as blockers": len(found(blockers)),
        "Known defects that the project fixed": len(fixed),
        "… found, of those": len(found(findings) & fixed),
        "Findings": len(findings),
        "… false": sum(matches[each["id"]] is False for each in findings),
        "… false, and blocking": sum(matches[each["id"]] is False for each in blockers),
        "Sound commits blocked": int(bool(blockers) and not fixed),
    }
    if loop := result["loop"]:  # the exit status of each round
        quality = {"Loops that passed": int(loop[-1] == 0), "Rounds": len(loop)}
    return quality | {
        "Requests": len(requests),
        "Request kB": kilobytes(each["bytes"] for each in requests),
        "kB in each thread's last request": kilobytes({r["thread"]: r["bytes"] for r in requests}.values()),
        "Tokens": result["tokens"],
        "Seconds, less the relay's answerers'": result["seconds"],
    }


def report(cases, results, matches):
    """Only runs on the same model, effort and kind of answerer share a table."""
    tables = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    for result in results:
        if not result["error"]:
            case = cases[result["case"]]
            title = f"{case['set']}: {result['model']}, {result['effort']} effort, by {result['answered_by']}"
            title += ", with an implementer" if result["loop"] else ""
            column = tables[title][result["tool"], result["label"]]
            column[case["name"]].append(measures(result, case, matches))
    for title, columns in sorted(tables.items()):
        yield f"## {title}\n"
        yield from _table(dict(sorted(columns.items())))
        yield ""
    yield "Repeated runs of a case are averaged. A ratio covers the cases that `codex review` ran too."
    for result in results:
        if result["error"]:
            yield "Left out, with no verdict: {case}, {tool} {label}".format(**result).strip()


def _table(columns):
    peer = defaultdict(list)
    for (tool, _), runs in columns.items():
        if tool == "codex":
            for case, values in runs.items():
                peer[case] += values
    yield table_line(["Measure", *(" ".join(name).strip() for name in columns)])
    yield "|---" * (len(columns) + 1) + "|"
    counts = (f"{len(runs)} ({len(runs.keys() & peer.keys())})" for runs in columns.values())
    yield table_line(["Cases (in the ratios)", *counts])
    some_runs = next(iter(columns.values()))
    for measure in next(iter(some_runs.values()))[0]:
        cells = (_cell(measure, runs, {} if tool == "codex" else peer) for (tool, _), runs in columns.items())
        yield table_line([measure, *cells])


def _cell(measure, runs, peer):
    if (total := _total(measure, runs, runs)) is None:
        return "not measured"
    shared = runs.keys() & peer.keys()
    theirs = _total(measure, peer, shared)
    return figure(total, "") + (f" ({_total(measure, runs, shared) / theirs:.2f}x)" if theirs else "")


def _total(measure, runs, cases):
    values = [[run[measure] for run in runs[case]] for case in cases]
    return None if any(None in each for each in values) else sum(map(mean, values))
