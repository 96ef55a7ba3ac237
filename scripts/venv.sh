# Sourced from the project's root, with $extra set: makes .venv if need be, and puts it first on PATH.
if [ ! -x .venv/bin/python ]; then
    for python in python3 python3.14 python3.13 python3.12 python3.11 python ''; do
        [ -n "$python" ] || { echo "Python 3.11 or newer was not found on PATH." >&2; exit 1; }
        "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && break
    done
    "$python" -m venv .venv
fi
if ! cat pyproject.toml scripts/constraints.txt | cmp -s - ".venv/installed-$extra"; then
    echo "Installing the project and its '$extra' dependencies in .venv ..." >&2
    # Most of what is installed is never imported, so it is compiled on first use.
    .venv/bin/python -m pip install --quiet --no-compile --constraint scripts/constraints.txt --editable ".[$extra]"
    cat pyproject.toml scripts/constraints.txt > ".venv/installed-$extra"
fi
unset PYTHONDONTWRITEBYTECODE  # or each of the tests' many processes would compile the project anew
export PATH="$PWD/.venv/bin:$PATH"
