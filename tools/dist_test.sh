#!/usr/bin/env bash
# Usage: tools/dist_test.sh CONFIG MODEL PROCESSES [options of `maizedet test`]
set -euo pipefail
if (($# < 3)); then
    echo "usage: $0 CONFIG MODEL PROCESSES [options]" >&2
    exit 2
fi

exec "${PYTHON:-python}" -m torch.distributed.run --nnodes 1 --rdzv-backend c10d --rdzv-endpoint "127.0.0.1:${PORT:-0}" \
    --local-addr 127.0.0.1 --nproc-per-node "$3" "$(dirname "$0")/test.py" "$1" "$2" --launcher pytorch "${@:4}"
