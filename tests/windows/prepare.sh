#!/usr/bin/env bash
# Puts Windows Python, the Windows wheels and a Wine prefix with a second drive into ROOT. Changes nothing else.
# Usage: prepare.sh ROOT PYTHON, where that Python has uv
set -euo pipefail
root=$(realpath -m "$1") python=$2
for program in wine micromamba ld; do
    command -v $program >/dev/null || { echo "This needs $program; see CONTRIBUTING.md" >&2; exit 1; }
done

rm -rf "$root"
version=$(cat .python-version)
micromamba create --quiet --yes --prefix "$root/python" --platform win-64 --override-channels -c conda-forge "python=$version"
rm "$root/python/DLLs/_wmi.pyd" # it needs a call that Wine 8 lacks, and Python does without it
rm -rf "$root/python/lib" # pip, laid out for Linux; to Windows it would be a second Lib
env -u UV_TORCH_BACKEND "$python" -m uv pip install --quiet --python-platform x86_64-pc-windows-msvc --python-version "$version" \
    --target "$root/python/Lib/site-packages" -c requirements/constraints.txt -r requirements/edge.txt \
    -r requirements/runtime.txt pytest pytest-timeout
echo 'import _winapi; del _winapi.CopyFile2' >"$root/python/Lib/site-packages/wine.pth" # Wine 8 lacks it too
# Wine 8 lacks the library from which safetensors takes random bytes. This one forwards the call to an older equal.
printf 'LIBRARY bcryptprimitives.dll\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n' >"$root/forward.def"
ld -m i386pep --shared --entry 0 -o "$root/python/bcryptprimitives.dll" "$root/forward.def"

export WINEPREFIX=$root/prefix WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml,winemenubuilder.exe=d'
timeout 300 wine winecfg -v win10
wineserver --wait
mkdir "$root/second-drive"
ln -sfn "$root/second-drive" "$WINEPREFIX/dosdevices/e:"
touch "$root/prepared"
