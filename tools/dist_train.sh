#!/usr/bin/env bash
# Usage: tools/dist_train.sh CONFIG PROCESSES [options of `maizedet train`]
# On several machines, run it on each with NNODES, NODE_RANK, MASTER_ADDR and PORT set.
set -euo pipefail
if (($# < 2)); then
    echo "usage: $0 CONFIG PROCESSES [options]" >&2
    exit 2
fi

if ((${NNODES:-1} > 1)); then
    meeting=(--nnodes "$NNODES" --node-rank "$NODE_RANK" --master-addr "$MASTER_ADDR" --master-port "${PORT:-29500}")
else
    meeting=(--nnodes 1 --rdzv-backend c10d --rdzv-endpoint "127.0.0.1:${PORT:-0}" --local-addr 127.0.0.1)
fi
exec "${PYTHON:-python}" -m torch.distributed.run "${meeting[@]}" --nproc-per-node "$2" \
    "$(dirname "$0")/train.py" "$1" --launcher pytorch "${@:3}"
