"""Places, as models really spell them."""

import pytest

from codex_workflow.testing.answers import finding, review_answer
from codex_workflow.workflow.places import relative_path
from tests.support.limits import WINDOWS

pytestmark = [pytest.mark.usefixtures("changed_file")]


def test_a_place_is_found_however_it_is_spelled(agent, repo):
    repo.write("lib/old.py", "1\n")
    repo.commit()
    odd = () if WINDOWS else ("odd:2",)
    for name in ("src/my app.py", "b/twin.py", "twin.py", "one/same.py", "two/same.py", *odd):
        repo.write(name, "1\n2\n3\n")
    here = ("src/my app.py", 2, "in_change")
    places = {
        **{(f"{start}src/my app.py", 2): here for start in ("a/", "b/", "./", "/", f"{repo.path}/")},
        **{
            (f"src/my app.py{end}", None): here
            for end in (":2", ":2-3", ":2:7", "#L2", "#L2-L3", " (line 2)")
        },
        **{(file, 2): here for file in ("`src/my app.py`", '"b/src/my app.py"', "src\\my app.py")},
        **{(file, 2): here for file in ("SRC/My App.py", "my app.py", "b/my app.py:3")},
        ("`my app.py`:2", 0): here,
        ("my app.py:2 (line 3)", None): here,
        ("[the app](src/my%20app.py#L2)", None): here,
        (f"[my app.py:2](<{repo.path}/src/my app.py>)", None): here,
        ((repo.path / "src/my app.py").as_uri() + "#L2", None): here,
        ("src/my app.py", 0): ("src/my app.py", None, "in_change"),
        ("b/twin.py", 1): ("b/twin.py", 1, "in_change"),
        ("a/twin.py", 1): ("twin.py", 1, "in_change"),
        **{(name, None): (name, None, "in_change") for name in odd},
        ("b/lib/old.py:1", None): ("lib/old.py", 1, "outside_change"),
        ("my app.py:9", None): ("src/my app.py", 9, "not_found"),
        ("same.py:1", None): ("same.py", 1, "not_found"),
        ("pp.py", 1): ("pp.py", 1, "not_found"),
    }
    findings = [finding(title=f"T{n}", file=file, line=line) for n, (file, line) in enumerate(places)]
    found = agent.review(review_answer(findings=findings))["findings"]
    by_title = {each["title"]: (each["file"], each["line"], each["place"]) for each in found}
    assert {place: by_title[f"T{n}"] for n, place in enumerate(places)} == places


@pytest.mark.parametrize(
    ("file", "root"),
    [
        ("file:///c%3A/Work/src/a.py", "C:\\work"),
        ("c:/WORK/src/a.py", "C:\\work"),
        ("file:///Users/me/Application%20Support/copies/0/project/src/a.py", "/work"),
        ("/private/tmp/work/src/a.py", "/tmp/work"),
    ],
)
def test_absolute_paths_of_other_systems(file, root):
    assert relative_path(file, root) == "src/a.py"
