"""What is masked, what stays readable, and what can block."""

import base64
import json
import random
import re

import pytest

from codex_workflow.workflow.changes import MARK
from codex_workflow.workspace.forms.notebooks import cells_of
from codex_workflow.workspace.masking.known import known_from, settings_in, variables_as_settings
from codex_workflow.workspace.masking.marks import can_block, marks_in
from codex_workflow.workspace.masking.masker import Masker, masked_text
from tests.support.secrets import noise, notebook, token
from tests.support.spellings import SPELLINGS, planted, shows

VALUE = noise(1, 32)
BODY = base64.encodebytes(random.Random(0).randbytes(600)).decode()
PRIVATE_KEY = f"-----BEGIN RSA PRIVATE KEY-----\n{BODY}-----END RSA PRIVATE KEY-----\n"


def masked(text, name="a.py", masker=None):
    return (masker or Masker()).file(text.encode(), name.encode()).decode()


def blocks(text, name="a.py", masker=None):
    return any(map(can_block, marks_in(masked(text, name, masker).encode())))


def knowing(text, name=".env"):
    return Masker(known_from(settings_in(name.encode(), text.encode())))


@pytest.mark.parametrize(("name", "spelling"), SPELLINGS, ids=range(len(SPELLINGS)))
def test_every_spelling_is_masked_once_and_for_all_and_blocks_nothing(name, spelling):
    text, value = planted(spelling, 0)
    shown = masked(text, name)
    assert not shows(shown, value) and shown.count("\n") == text.count("\n")
    assert masked(shown, name) == shown and not blocks(text, name)


@pytest.mark.parametrize(
    "line",
    [
        "parsed_key = algo.from_jwk(algo.to_jwk(orig_key))",
        "if isinstance(key.curve, SECP256K1): return pbkdf2Sync(password, salt)",
        'token = request.headers["X-Auth-Token"]',
        'PASSWORD_HASHERS = ["django.contrib.auth.hashers.PBKDF2PasswordHasher"]',
        'open(key_path("jwk_ec_pub_P-256.json"))',
        "password: ${{ secrets.REGISTRY_PASSWORD }}",
        "API_KEY = 'xxxxxxxxxxxxxxxx'",
        "DATABASE_URL: postgres://postgres:postgres@db:5432/app",
        "uses: actions/create-github-app-token@" + "3ff1caaa28b64c9cc276ce0a02e2ff584f3900c5",
        f"golang.org/x/oauth2 v0.21.0 h1:{noise(2, 43)}=",
        f'checksum = "{VALUE}"',
    ],
)
def test_ordinary_code_is_left_as_it_is(line):
    assert masked(line + "\n") == line + "\n"


@pytest.mark.parametrize("place", ["{line}  # {comment}", "# {comment}\n{line}", "{line}\n# {comment}"])
@pytest.mark.parametrize(
    "comment", ["gitleaks:allow", "kingfisher:ignore", "trufflehog:ignore", "pragma: allowlist secret"]
)
def test_a_comment_that_tells_a_scanner_to_pass_over_a_token_has_no_effect(comment, place):
    text = place.format(line=f'connect("{token()}")', comment=comment) + "\n"
    for shown in (masked(text), masked_text(text)):
        assert token() not in shown and "MASKED-github-pat" in shown and comment in shown
    assert blocks(text)


@pytest.mark.parametrize(
    ("line", "stays"),
    [
        (f'token = "{VALUE}"; wipe(disk)', '"; wipe(disk)'),
        (f'token = "{VALUE}$(reboot){VALUE}"', "(reboot)"),
        (f"token={VALUE};id;{VALUE}", ";id;"),
        (f"token={VALUE}&&reboot", "&&reboot"),
        (f"token={VALUE}+is_admin", "admin"),
        (f'f("key=",rm({VALUE}),"")', ",rm("),
        (f"url = 'https://ci:{VALUE}@10.0.0.7:81/run?token={VALUE}&ssl=false'", "@10.0.0.7:81/run?token="),
        (f"url = 'https://db/?token={VALUE}&ssl=false'", "&ssl=false"),
        (f"git clone https://u:{VALUE};reboot;x@example.org/a", ";reboot;"),
        (PRIVATE_KEY.replace("\n", "\n/sbin/reboot\nwipe()\n", 1), "\n/sbin/reboot\nwipe()\n"),
    ],
    ids=range(10),
)
def test_a_mark_hides_no_code(line, stays):
    shown = masked(line + "\n")
    assert stays in shown and "MASKED-" in shown and VALUE not in shown


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f'a = "{token()}"', True),
        (PRIVATE_KEY, True),
        (f'firebase = {{apiKey: "AIza{noise(3, 35)}"}}', False),
        (f'tokenAddress = "0x{random.Random(0).randbytes(20).hex()}"', False),
        (f"url: mongodb://app:{VALUE}@db.internal/app", False),
        (f'jwt = "eyJhbGciOiJIUzI1NiIsInR5cCI6IkpXVCJ9.eyJ{noise(4, 40)}.{noise(5, 43)}"', False),
    ],
    ids=["issuer", "private key", "Firebase", "address", "connection", "JWT"],
)
def test_all_of_these_are_masked_and_only_some_block(text, expected):
    assert "MASKED-" in masked(text + "\n") and blocks(text + "\n") is expected
    assert Masker().may_block(text.encode()) or not expected


def test_a_value_is_masked_where_it_occurs_again_without_its_name():
    assert VALUE not in masked(f'password = "{VALUE}"\n' + "go()\n" * 9 + f'use("{VALUE}")\n')


@pytest.mark.parametrize("cut", [0, 5, 14, 15, 30, 47])
def test_a_notebook_is_masked_as_its_cells_read_and_stays_a_notebook(cut):
    source = f'db_password = "{VALUE}"\nrun("é")\n'
    text = notebook(source[:cut], source[cut:]).replace(VALUE[20], f"\\u{ord(VALUE[20]):04x}")
    cells = cells_of(b"n.ipynb", masked(text, "n.ipynb").encode()).decode()
    assert re.search(rf'\| db_password = "{MARK}"\n\| run\("é"\)\n', cells)


@pytest.mark.parametrize(
    ("head", "encoding", "stored_as"),
    [("", "utf-16", "utf-8"), ("", "utf-16-le", "utf-16-le"), ("# coding: latin-1\n", "latin-1", "latin-1")],
)
def test_other_encodings(head, encoding, stored_as):
    data = f'{head}$password = "{VALUE}" # é\n'.encode(encoding)
    assert re.fullmatch(
        rf'{head}\$password = "{MARK}" # é\n', Masker().file(data, b"a.ps1").decode(stored_as)
    )


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".env", "export DB_PASSWORD=purple-monkey # prod\n"),
        (".env", 'URL="postgres://app:purple%2Dmonkey@db/app"\n'),
        ("credentials.json", json.dumps({"id": 1, "clientSecret": "purple-monkey", "port": 2})),
        ("secrets.toml", "[mail]\npass = 'purple-monkey'\n"),
        (".netrc", "machine a login b password purple-monkey\n"),
        (".pgpass", "db:5432:app:ann:purple-monkey\n"),
        (".vault_pass", "purple-monkey\n"),
    ],
)
def test_the_password_in_a_secret_file_is_masked_and_blocks(name, text):
    masker = knowing(text, name)
    assert re.fullmatch(rf'go\("{MARK}"\)', masked('go("purple-monkey")', masker=masker))
    assert blocks('go("purple-monkey")', masker=masker) and masker.may_block(b"purple-monkey")


def test_the_harmless_values_in_a_secret_file_are_not_known():
    text = """
        HOST=localhost\nAUTH_ENABLED=true\nPOSTGRES_PASSWORD=postgres\nSECRET_KEY=changethis\nTOKEN_TTL=3600000
        DB_NAME=bookshop\nDB_PASSWORD=bookshop\nTOKEN_URL=https://example.org/token\nPASSWORD_FILE=db.txt
        SORT_KEY=created_at\nAPI_KEY=${OTHER_KEY}\nAUTH_PROVIDER=keycloak\nPWD=/home/ann\nSECRET=
        NEXT_PUBLIC_API_KEY=pk_4eC39HqLyjWDarjtT1zdp7dc
    """
    assert knowing(text).known == {}


def test_a_random_value_under_another_name_is_masked_and_does_not_block():
    masker = knowing(f"CLIENT_ID={VALUE}\n")
    assert VALUE not in masked(f'go("{VALUE}")', masker=masker) and not blocks(
        f'go("{VALUE}")', masker=masker
    )


def test_a_secret_file_cannot_turn_code_into_a_mark():
    masker = knowing("A_PASSWORD=require_admin\nB_PASSWORD='check(user)'\nC_PASSWORD=sunflower\n")
    code = "@require_admin\nrequire_admin(user)\ncheck(user)\nsunflower.grow()  # a sunflower grows\n"
    assert masked(code, masker=masker) == code
    assert masked('f("require_admin", "sunflower")', masker=masker).count("MASKED-") == 2


def test_variables_count_as_a_secret_file_does():
    variables = {"MAIL_PASSWORD": "purple monkey", "LANG": "en_US.UTF-8", "DB": "mysql://a:red-herring@db/x"}
    text = Masker(known_from(variables_as_settings(variables))).text(
        "purple monkey, en_US.UTF-8, red-herring"
    )
    assert re.fullmatch(f"{MARK}, en_US.UTF-8, {MARK}", text)


@pytest.mark.parametrize("unit", ["key", "key=", "a:", '"', "//a", "key aB3", '\\"', "-p", "pass\n", '",'])
def test_a_long_line_does_not_hang(unit):
    """Were the time quadratic, this would take longer than a test may."""
    text = unit * (400_000 // len(unit)) + f'\npassword = "{VALUE}"\n'
    assert VALUE not in masked(text, "n.ipynb", knowing(text)) and VALUE not in masked_text(text)


def test_the_mark_of_a_password_of_words_gives_no_help_in_guessing_it():
    marks = {
        masked(f'f("{word}")', masker=knowing(f"DB_PASSWORD={word}\n")) for word in ("sunflower", "moonlight")
    }
    assert len(marks) == 1 and "MASKED-" in marks.pop()


def test_a_random_word_in_a_secret_files_prose_is_masked_elsewhere():
    assert VALUE not in masked(f"go {VALUE}", masker=knowing(f"The spare is {VALUE}\n"))
