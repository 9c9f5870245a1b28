#!/usr/bin/env bash
# Unpacks an arm64 Python and the board's aarch64 wheels into ROOT, for qemu-user. Changes nothing else.
# Usage: prepare.sh ROOT PYTHON
set -euo pipefail
root=$(realpath -m "$1") python=$2
command -v qemu-aarch64 >/dev/null || { echo 'This needs Debian or its like, and: apt-get install qemu-user' >&2; exit 1; }
command -v micromamba >/dev/null || { echo 'This needs micromamba; see CONTRIBUTING.md' >&2; exit 1; }

version=3.13 # as Raspberry Pi OS has
state=$(mktemp -d)
trap 'rm -rf "$state"' EXIT
rm -rf "$root"
mkdir -p "$root/proc" "$state/lists/partial" "$state/archives/partial"
touch "$state/status"
apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User="$(id -un)"
    -o Debug::NoLocking=1 -o Dir::State="$state" -o Dir::State::status="$state/status" -o Dir::Cache="$state")
"${apt[@]}" update || true # another vendor's source may fail; if Debian's did, the next line says so
"${apt[@]}" install --download-only --no-install-recommends libstdc++6 zlib1g
for package in "$state"/archives/*.deb; do dpkg-deb --extract "$package" "$root"; done
[ -e "$root/lib" ] || ln -s usr/lib "$root/lib"
CONDA_OVERRIDE_GLIBC=2.28 micromamba create --quiet --yes --no-pyc --prefix "$root/python" --platform linux-aarch64 \
    --override-channels -c conda-forge python=$version

pip=("$python" -m pip install --quiet --no-warn-conflicts --upgrade --no-compile --only-binary :all: --python-version $version
    --platform manylinux_2_28_aarch64 --platform manylinux_2_27_aarch64 --platform manylinux2014_aarch64)
"${pip[@]}" --target "$root/board" -r requirements/edge.txt
"${pip[@]}" --target "$root/oldest" --no-deps 'onnxruntime==1.24.*'

# ONNX Runtime reads this at start, and would otherwise see the x86 host's.
for core in $(seq 0 $(($(nproc --all) - 1))); do
    printf 'processor\t: %s\nBogoMIPS\t: 108.00\n' "$core"
    printf 'Features\t: fp asimd evtstrm aes pmull sha1 sha2 crc32 atomics fphp asimdhp cpuid asimdrdm lrcpc dcpop asimddp\n'
    printf 'CPU implementer\t: 0x41\nCPU architecture: 8\nCPU variant\t: 0x4\nCPU part\t: 0xd0b\nCPU revision\t: 1\n\n'
done >"$root/proc/cpuinfo"
