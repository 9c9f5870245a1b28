#!/usr/bin/env bash
# Installs the checkout's wheel into the Windows Python that prepare.sh made, and runs pytest there under Wine.
# Usage: run.sh ROOT PYTHON [OPTIONS OF PYTEST...]
set -euo pipefail
root=$(realpath "$1") python=$2

"$python" -m uv build --quiet --clear --out-dir "$root/dist" 2>"$root/build.log" || { cat "$root/build.log"; exit 1; }
"$python" -m uv pip install --quiet --no-deps --reinstall --target "$root/python/Lib/site-packages" "$root"/dist/*.whl

export WINEPREFIX=$root/prefix WINEDEBUG=-all
# Wine's own C runtime lacks a function that numpy calls, and its debugger would wait for a user after a crash.
export WINEDLLOVERRIDES='ucrtbase,msvcp140,msvcp140_1,msvcp140_2,vcruntime140,vcruntime140_1,concrt140,vcomp140=n,b;winedbg.exe=d'
export KMP_AFFINITY=disabled OMP_NUM_THREADS=1 # torch's OpenMP stops at Wine's account of the cores
export LC_ALL=C.UTF-8                          # for file names; Python still gets the code page 1252
export PYTHONDONTWRITEBYTECODE='' PYTHONPYCACHEPREFIX='C:\bytecode' # or each process would compile torch again
export MAIZEDET_SECOND_DRIVE='E:\'
# Under Wine, Python starts only if its standard streams are pipes.
true | {
    trap 'wineserver --kill || true' EXIT # a process left in this prefix would keep the pipe open
    timeout 1200 wine "$root/python/python.exe" -m pytest --timeout 600 -m 'not arm' -p no:cacheprovider "${@:3}"
} 2>&1 | cat
