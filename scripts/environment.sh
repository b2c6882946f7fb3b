# Shared by run and test. `prepare FOLDER PIP_ARGUMENTS...` makes a virtual environment and sets $bin to its programs.
# It installs again only when the requirements have changed. PYTHON chooses the interpreter.
root=$(cd "$(dirname "$0")/.." && pwd)

prepare() {
  venv=$root/$1
  shift
  if [ ! -d "$venv" ]; then
    "${PYTHON:-python3}" -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Pointsman needs Python 3.11 or later: set PYTHON to one.")'
    "${PYTHON:-python3}" -m venv "$venv" || { rm -rf "$venv"; exit 1; }
  fi
  bin=$venv/bin
  [ -d "$bin" ] || bin=$venv/Scripts
  wanted=$(cat "$root/pyproject.toml" "$root/requirements-dev.txt" | cksum)
  if [ "$wanted" != "$(cat "$venv/installed" 2>/dev/null)" ]; then
    echo "Installing into $venv" >&2
    "$bin/python" -m pip install --quiet --disable-pip-version-check "$@" >&2
    echo "$wanted" >"$venv/installed"
  fi
}
