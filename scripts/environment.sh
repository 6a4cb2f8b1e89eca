# Sourced by the other scripts. `environment FOLDER PIP_ARGUMENT...` makes a virtual environment, once for each
# state of pyproject.toml and of its arguments. PYTHON chooses the interpreter.
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Nothing is compiled at install time, so without this every import would compile its source again.
unset PYTHONDONTWRITEBYTECODE

# The tests and the demo need torch; the package does not.
TORCH="torch==2.13.0"

environment() {
    local folder=$1 state
    shift
    state=$({ cat pyproject.toml; echo "$PWD $*"; } | cksum)
    [ "$(cat "$folder/state" 2>/dev/null)" = "$state" ] && return
    echo "Setting up $folder" >&2
    [ -x "$folder/bin/python" ] || "${PYTHON:-python3}" -m venv "$folder"
    "$folder/bin/python" -m pip install --quiet --no-compile "$@" >"$folder/install.log" 2>&1 || {
        cat "$folder/install.log" >&2
        return 1
    }
    echo "$state" >"$folder/state"
}

main_environment() {
    environment .venv "$TORCH" --editable ".[test,ray]"
}
