"""The tools of a model that has no shell: what it gets, word for word, and that it gets nothing else."""

import os
import re
import shutil
from contextlib import ExitStack

import pytest
import trio

from codex_workflow.review.tools import ServedTools
from codex_workflow.workspace.copy.reading import MAX_RESULT
from codex_workflow_protocol.errors import WorkflowError
from tests.support.copies import MARK, Lender
from tests.support.git import Repo
from tests.support.limits import needs_deleting_open_files, needs_posix_names, needs_whole_git

NUMBERS = "".join(f"line {number}\n" for number in range(1, 10_001))
MINIFIED = "汉" * 4000 + "needle" + "字" * 4000
FILES = {
    "src/app.py": "import os\n\ndef main():\n    return 1\n\n\ndef other():\n    return 2\n",
    "src/test_app.py": "def test_main():\n    pass\n",
    "web/[id]/page.tsx": "export const page = 1\n",
    "web/bundle.js": f"{MINIFIED}\nsecond\n",
    "text/numbers.txt": NUMBERS,
    "text/empty.txt": "",
    "text/windows.txt": "first\r\nno end",
    "text/utf16.txt": "héllo\r\nwide\r\n".encode("utf-16"),
    "text/latin1.txt": b"caf\xe9 noir\n",
    "text/hidden.txt": "safe\u202e\x1b[2J\n",
    "text/汉字.md": "École 汉字\n",
    "logo.png": b"\x89PNG\0\1\2needle" + bytes(100),
    "video.bin": bytes(2 << 20),
    **{f"many/{'deep' if n % 2 else 'wide'}/{n:03}{'x' * 140}.log": "" for n in range(400)},
}


class Tools:
    def __init__(self, copy):
        self.copy = copy

    def call(self, name, arguments):
        succeeded, text = trio.run(ServedTools(self.copy, trio.to_thread.run_sync).call, name, arguments)
        assert len(text.encode()) < MAX_RESULT + 1000 and MARK not in text
        return succeeded, text

    def __call__(self, name, **arguments):
        succeeded, text = self.call(name, arguments)
        assert succeeded, text
        return text

    def refusal(self, name, **arguments):
        succeeded, text = self.call(name, arguments)
        assert not succeeded, text
        return text


@pytest.fixture(scope="module")
def tools(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reading")
    repo = Repo.init(folder / "project")
    repo.write("src/app.py", "def main():\n    return 0\n")
    repo.write("src/removed.py", "def gone():\n    pass\n")
    repo.write(".env", f"KEY={MARK}\n")
    repo.commit()
    (repo.path / "src/removed.py").unlink()
    for name, content in FILES.items():
        repo.write(name, content)
    with Lender(folder / "state").working_copy(repo) as copy:
        yield Tools(copy)


@pytest.fixture
def tools_of(lender):
    with ExitStack() as stack:
        yield lambda repo: Tools(stack.enter_context(lender.working_copy(repo)))


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        ({"path": "src/app.py", "startLine": 3, "endLine": 4}, "3\tdef main():\n4\t    return 1"),
        ({"path": "./src//app.py", "start_line": "8", "end_line": 99}, "8\t    return 2"),
        ({"path": "src/app.py", "startLine": 8, "endLine": -1, "baseline": None}, "8\t    return 2"),
        ({"path": "src/app.py", "startLine": 0, "endLine": 1, "baseline": ""}, "1\timport os"),
        ({"path": "src/app.py", "startLine": 9}, "There is no line 9: the file has 8."),
        ({"path": "src/app.py", "baseline": True}, "1\tdef main():\n2\t    return 0"),
        ({"path": "src/removed.py", "baseline": True, "endLine": 1}, "1\tdef gone():"),
        ({"path": "web/[id]/page.tsx"}, "1\texport const page = 1"),
        ({"path": "text/empty.txt"}, "The file is empty."),
        ({"path": "text/windows.txt"}, "1\tfirst\n2\tno end"),
        ({"path": "text/utf16.txt"}, "1\théllo\n2\twide"),
        ({"path": "text/latin1.txt"}, "1\tcaf\\xe9 noir"),
        ({"path": "text/hidden.txt"}, "1\tsafe\\xe2\\x80\\xae\\x1b[2J"),
        ({"path": "text/汉字.md"}, "1\tÉcole 汉字"),
        ({"path": "logo.png"}, "A binary file of 113 bytes."),
    ],
)
def test_reading(tools, arguments, text):
    assert tools("read_file", **arguments) == text


def test_a_path_may_be_absolute_in_the_copy_or_in_the_project(tools):
    for root in (tools.copy.folder, tools.copy.root):
        assert tools("read_file", path=os.path.join(root, "src", "app.py"), endLine=1) == "1\timport os"
        assert tools("list_files", path=os.path.join(root, "src")) == "src/app.py\nsrc/test_app.py"


def test_following_the_advice_reads_all_of_a_long_file(tools):
    lines, start = [], 1
    while start:
        lines += tools("read_file", path="text/numbers.txt", startLine=start).split("\n")
        advice = re.fullmatch(r"\[Cut here.* 10000 lines.*startLine=(\d+)\.\]", lines[-1])
        start = advice and lines.pop() and int(advice[1])
    assert lines == [f"{number}\tline {number}" for number in range(1, 10_001)]


def test_following_the_advice_reads_all_of_a_long_line(tools):
    pieces, column = [], 1
    while column:
        text = tools("read_file", path="web/bundle.js", startColumn=column)
        row = re.fullmatch(r"1\t…?(\w+)(?:… \[.*startLine=1, startColumn=(\d+)\.\])?\n2\tsecond", text)
        pieces.append(row[1])
        column = row[2]
    assert "".join(pieces) == MINIFIED and len(pieces) > 1


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        (
            {"pattern": r"def \w*main"},
            "src/app.py:\n3:def main():\n\nsrc/test_app.py:\n1:def test_main():",
        ),
        (
            {"pattern": "import|return 2", "path": "src", "context": 1},
            "src/app.py:\n1:import os\n2-\n--\n7-def other():\n8:    return 2",
        ),
        ({"pattern": "return 0|gone", "baseline": True, "path": "src/r*"}, "src/removed.py:\n1:def gone():"),
        ({"pattern": "gone"}, "No match."),
        ({"pattern": "--help", "path": ""}, "No match."),
        ({"pattern": "DEF MAIN(", "literal": True, "ignoreCase": True}, "src/app.py:\n3:def main():"),
        ({"pattern": "page", "path": "web/[id]"}, "web/[id]/page.tsx:\n1:export const page = 1"),
        *(
            pytest.param(arguments, "text/汉字.md:\n1:École 汉字", marks=needs_whole_git)
            for arguments in ({"pattern": "école", "ignoreCase": True}, {"pattern": " [汉字]{2}$"})
        ),
        ({"pattern": "École 汉字"}, "text/汉字.md:\n1:École 汉字"),
        ({"pattern": "noir"}, "text/latin1.txt:\n1:caf\\xe9 noir"),
        ({"pattern": "needle", "path": "*.png"}, "logo.png: matches, but is binary"),
    ],
)
def test_searching(tools, arguments, text):
    assert tools("search", **arguments) == text


def test_a_match_far_along_a_line_is_shown_with_its_column(tools):
    text = tools("search", pattern="needle", path="web")
    assert "汉needle字" in text and len(text) < 500
    column = re.search(r"column (\d+)", text)[1]
    assert tools("read_file", path="web/bundle.js", startColumn=column).startswith("1\t…needle")


def test_a_search_that_is_cut_names_the_files_that_it_did_not_show(tools):
    advice = tools("search", pattern="line|page").split("\n")[-1]
    assert re.fullmatch(r"\[Cut here.*text/numbers.txt \(\d+\), web/\[id]/page.tsx \(1\).*Narrow.*\]", advice)


@pytest.mark.parametrize(
    ("path", "names"),
    [
        ("src/", "src/app.py src/test_app.py"),
        ("*.py", "src/app.py src/test_app.py"),
        ("**/app.py", "src/app.py"),
        ("src/**/*.py", "src/app.py src/test_app.py"),
        ("test_*.py", "src/test_app.py"),
        ("web/**/*.{js,tsx}", "web/[id]/page.tsx web/bundle.js"),
        ("*.md", "text/汉字.md"),
    ],
)
def test_listing(tools, path, names):
    assert tools("list_files", path=path).split("\n") == names.split()


def test_a_long_list_closes_folders_and_says_how_to_go_on(tools):
    assert tools("list_files").split("\n")[:3] == ["logo.png", "many/ (400 files)", "src/ (2 files)"]
    *folders, advice = tools("list_files", path="many").split("\n")
    assert folders == ["many/deep/ (200 files)", "many/wide/ (200 files)"] and "narrower path" in advice
    *names, advice = tools("list_files", path="many/deep").split("\n")
    assert f"{200 - len(names)} more" in advice


@pytest.mark.parametrize(
    ("name", "arguments", "words"),
    [
        ("read_file", {"path": "missing.py"}, "no such file"),
        ("read_file", {"path": ".env"}, "secret"),
        ("read_file", {"path": ".env", "baseline": True}, "secret"),
        ("read_file", {"path": "src"}, "is a folder"),
        ("read_file", {"path": "video.bin"}, "too large"),
        ("read_file", {"path": "src/removed.py"}, "baseline=true"),
        ("read_file", {"path": "src/test_app.py", "baseline": True}, "before the change"),
        ("read_file", {"path": "src/app.py", "startLine": 4, "endLine": 2}, "before startLine"),
        ("read_file", {"path": "src/app.py", "startLine": "top"}, "startLine: Input should be"),
        ("read_file", {"file": "src/app.py"}, "takes path, startLine, endLine"),
        ("read_file", {"path": "a\0b"}, "outside"),
        ("read_file", {"path": "x" * 4000}, "no such file"),
        ("search", {"pattern": "main("}, "literal=true"),
        ("search", {"pattern": ""}, "pattern: "),
        ("search", {"pattern": "main\n"}, "one line"),
        ("search", {"pattern": "main", "path": "source"}, "No file matches"),
        ("search", {"pattern": "main", "context": -1}, "context: "),
        ("list_files", {"path": "source"}, "No file matches"),
        ("list_files", ["src"], "as an object"),
        ("write_file", {}, "read_file, search, list_files"),
    ],
)
def test_a_mistake_is_answered_with_what_to_do(tools, name, arguments, words):
    succeeded, text = tools.call(name, arguments)
    assert not succeeded and words in text


@needs_posix_names
def test_any_name_that_is_listed_can_be_read_and_searched(tools_of, repo):
    for name in ("new\nline", "back\\slash", ":!x", "-n", "{a,b}", " "):
        repo.write(f"odd/{name}", "found\n")
    tools = tools_of(repo)
    names = tools("list_files", path="odd").split("\n")
    assert len(names) == 6
    for name in names:
        assert tools("read_file", path=name) == "1\tfound"
        assert tools("search", pattern="found", path=name) == f"{name}:\n1:found"


@needs_posix_names
def test_no_path_link_or_pattern_leads_out_of_the_copy_or_into_its_git(tools_of, repo, tmp_path):
    outside = repo.write("../outside/notes.txt", f"private {MARK}\n").parent.resolve()
    repo.write("was-folder/notes.txt", "tracked\n")
    repo.write(".env", f"private {MARK}\n")
    repo.commit()
    shutil.rmtree(repo.path / "was-folder")
    links = {"was-folder": outside, "file": outside / "notes.txt", "up": "..", "git": ".git", "loop": "loop"}
    for name, target in {**links, "inside": "README.md", "live": repo.path}.items():
        (repo.path / name).symlink_to(target)
    tools = tools_of(repo)
    assert tools("read_file", path="inside") == "1\t# Example"
    assert "link" in tools.refusal("read_file", path="file")

    paths = ["was-folder/notes.txt", "up/use.json", "git/config", "loop", "live/.env", "../use.json", ".."]
    paths += [".git/config", ".GIT/config", "x/../.git/config", "\\x2egit/config", "\\x2e\\x2e/use.json"]
    paths += [f"{outside}/notes.txt", f"{tools.copy.folder}/../use.json", f"{tools.copy.root}/../outside"]
    globs = ["", "was-folder", "*", "**", ".g*/*", "{..,.git}/*", "{x,/}*", ":/", ":!README.md", ":(top)../*"]
    for path in paths:
        tools.refusal("read_file", path=path)
    for path in paths + globs:
        _, found = tools.call("search", {"pattern": "private|repositoryformat|project", "path": path})
        _, listed = tools.call("list_files", {"path": path})
        assert not re.search(r"(?m)^\d+:|notes.txt|config|use.json", f"{found}\n{listed}"), path


@pytest.mark.parametrize("name", ["read_file", "search", "list_files"])
@needs_deleting_open_files
def test_a_model_whose_copy_is_gone_gives_no_verdict(name, tools_of, repo):
    tools = tools_of(repo)
    os.rename(tools.copy.folder, tools.copy.folder + "-gone")
    with pytest.raises(WorkflowError) as raised:
        tools.call(name, {"path": "README.md"} | ({"pattern": "Example"} if name == "search" else {}))
    assert raised.value.kind == "cannot_review"
