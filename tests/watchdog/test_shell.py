"""A command's files are the right ones, or none. Only a command that runs `lcs recall` is a recall."""

import json
import subprocess
import sys

import pytest

from lab.neutral import exchange, history_of
from littlecoder_status.watchdog.history.steps import steps_of
from littlecoder_status.watchdog.messages import Call
from littlecoder_status.watchdog.profiles import CAUTIOUS
from littlecoder_status.watchdog.transcript.calls import file_uses, label
from littlecoder_status.watchdog.transcript.shell import recalls_in, understood

DIFF = "--- a/f\n+++ b/f\n@@ -1 +1 @@\n-a\n+b"


def listed(files):
    return ", ".join(f"{path} {use}" for path, use, _ in files)


def step(profile, *call):
    history = history_of(exchange(*call), profile)
    return next(steps_of(history, 0, len(history.messages)))


@pytest.mark.parametrize(
    ("command", "files"),
    [
        ("(cd web && make) && echo > f", "f changed"),
        ("(cd web && echo > f) > log", "log changed, web/f changed"),
        ("{ cd web; } && echo > f", "web/f changed"),
        ("cd web && make && echo > f", "web/f changed"),
        ("cd web || exit 1\necho > f", "web/f changed"),
        ("cd web && cd - && echo > f && echo > /srv/g", "/srv/g changed"),
        ("pushd web && touch f && popd && touch g", "web/f changed"),
        ("cd $ROOT && touch f && cd /srv && touch g", "/srv/g changed"),
        ("cd web && touch ~/f", "~/f changed"),
        ("make && cd web; touch f", ""),
        ("cd web && make & touch f", ""),
        ("if true; then cd web; fi; touch f", ""),
        ("x=$(cd web && pwd) && touch f", "f changed"),
        ("make # a -> b", ""),
        ("echo $((n >> 20)); ((a > b)); [[ a > b ]]", ""),
        ("cp -t d a c", "d/a changed, d/c changed"),
        ("cp a.py src/b.py d", "d/a.py changed, d/b.py changed"),
        ("cp a.py b.py && cp .env.example .env", "b.py changed, .env changed"),
        ("cp a.py backup; cp -n a.py b.py; cp a.conf conf.d; cp -t $D a", ""),
        ("mv a.py lib/", "a.py removed, lib/a.py changed"),
        (r"rm build\old.py", ""),
        (r"cd /d C:\web && echo > f", ""),
        (r"touch my\ file 'app/[id].tsx' -- -f", "my file changed, app/[id].tsx changed, -f changed"),
        ("dir 2>nul >NUL; echo > %TEMP%/f; make 2>$null", ""),
        ("Set-Location web; echo x > f", ""),
        ('rm $F "$D/f" *.o f? [ab].c {a,b}.c `which f`', ""),
        ('sed -i "s/$old/new/" f', "f changed"),
        ("for n in 1 2; do echo $n > f; done", ""),
        ("if test -f a; then rm a; else rm b; fi", ""),
        ("clean() { rm f; }", ""),
        ("make || echo failed > f", ""),
        ("make || cat a | tee f", ""),
        ("echo > f || true", "f perhaps changed"),
        ("make > log &", "log perhaps changed"),
        ("test -f f && exit 0; touch f", ""),
        ("test -f f && cat f; ls", ""),
        ("echo > f; fi )", ""),
        ("echo a > f b 2>&1", "f changed"),
        ("cat a > b", "b changed"),
        ("cat <<EOF | tee f\nEOF is near\nrm g\nEOF", "f changed"),
        ("cat <<-EOF > f && touch g\n\tx\n\tEOF", "f changed, g changed"),
        ("echo 'cat <<EOF\n' > f '\nEOF\n'", ""),
        (f"cat <<'EOF' | git apply\n{DIFF}\nEOF", "f changed"),
        (f"git apply --check <<'EOF'\n{DIFF}\nEOF", ""),
        (f"cat <<'EOF'\n{DIFF}\nEOF\ngit apply other.diff", ""),
        ("echo \ud83d {\U0010ffff > 메모.txt", "메모.txt changed"),
    ],
)
def test_the_right_files_or_none(command, files):
    assert listed(understood(command).files) == files


@pytest.mark.parametrize(
    ("name", "arguments", "files"),
    [
        ("shell", {"cmd": "sed -i s/a/b/ api/mapper.py", "workdir": "/trees/fix"}, "/trees/fix/api/mapper.py changed"),
        ("shell", {"command": "cd api && touch f /g", "cwd": "fix"}, "fix/api/f changed, /g changed"),
        ("shell", {"command": "cat f", "directory": "web"}, "web/f read"),
        ("shell", {"command": "touch f", "workdir": "C:\\web"}, ""),
        ("shell", {"command": ["rg", "a > b"]}, ""),
        ("run_commands", {"commands": ["cd web && make", "touch f"]}, "f changed"),
        ("PowerShell", {"command": "rm a,b"}, ""),
        ("shell", {"cmd": "rm a,b", "shell": "pwsh"}, ""),
        ("shell", {"command": ["pwsh", "-c", "rm a,b"]}, ""),
    ],
)
def test_a_calls_other_arguments_say_where_and_how_it_runs(name, arguments, files):
    assert listed(file_uses(Call("1", name, json.dumps(arguments)), CAUTIOUS)) == files


def test_no_file_is_listed_after_a_cd_that_failed():
    assert step("pi", "bash", {"command": "cd web; touch f"}, "bash: cd: web: No such file or directory").files == []


def test_a_read_of_unknown_files_is_named_by_its_command():
    assert label(Call("1", "bash", json.dumps({"command": "cat a *.py"})), CAUTIOUS) == "cat a *.py"


def test_qwen_counts_its_offset_from_zero():
    read = step("qwen-code", "read_file", {"file_path": "f", "offset": 10, "limit": 5}, "x")
    assert read.line() == "- read_file f, lines 11-15"


@pytest.mark.parametrize("command", ["echo $(git push)", "X=`rm f` ls", "for f in a; do rm $f; done", "(ls) > f"])
def test_an_effect_is_found_at_any_depth(command):
    assert understood(command).may_have_effects


@pytest.mark.parametrize(
    ("command", "queries", "runs_something_else"),
    [
        ('lcs recall "a; b" c', ['"a; b" c'], False),
        ("cd web && ~/bin/lcs recall a 2>&1 | head", ["a"], False),
        ("(lcs recall a); lcs recall b\nls", ["a", "b"], True),
        ("lcs recall the user's parse()", ["the user's parse()"], False),
        ("lcs recall #42", ["#42"], False),
        ("cat > notes <<EOF\nlcs recall a\nEOF", [], True),
        ("git commit -m 'Add this:\nlcs recall a'", [], True),
        ('echo "a; lcs recall b" # ; lcs recall c', [], True),
    ],
)
def test_which_commands_are_recalls(command, queries, runs_something_else):
    assert recalls_in(command) == (queries, runs_something_else)


MINIFIED = "for(a=0;a<<b;){c=`${d}`>e?$(f):'g'}" * 2400
HUGE = {
    "minified code": MINIFIED,
    "less of it": MINIFIED[:2000],
    "subshells": "( " * 1900 + "ls" + " )" * 1900,
    "substitutions": "$(" * 2500 + "ls" + ")" * 2500,
    "open brackets": "{ ( [[ " * 1000,
    "a long list": "a && " * 1500 + "a",
    "many commands": "cd a;" * 1500,
    "open here-documents": "cat <<A " * 900,
    "shifts": "<<" * 3900,
    "a long delimiter": "cat <<" + "A" * 1017 + "\nx\n",
}


@pytest.mark.timeout(20)
@pytest.mark.parametrize("name", HUGE)
def test_a_huge_command_lists_nothing(name):
    assert understood(HUGE[name]).files == ()


@pytest.mark.timeout(20)
def test_a_huge_here_document_is_no_obstacle():
    assert listed(understood(f"cat > app.js <<'EOF'\n{MINIFIED}\nEOF").files) == "app.js changed"


def test_the_parser_is_not_imported_until_it_is_needed():
    program = "import sys, littlecoder_status.watchdog.history.steps; sys.exit('tree_sitter' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
