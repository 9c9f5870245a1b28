#!/usr/bin/env bash
# Usage: GPUS=8 GPUS_PER_NODE=8 tools/slurm_train.sh PARTITION JOB_NAME CONFIG WORK_DIR [options of `maizedet train`]
set -euo pipefail
if (($# < 4)); then
    echo "usage: $0 PARTITION JOB_NAME CONFIG WORK_DIR [options]" >&2
    exit 2
fi

read -ra extra <<<"${SRUN_ARGS:-}"
exec srun --partition "$1" --job-name "$2" --ntasks "${GPUS:-8}" --ntasks-per-node "${GPUS_PER_NODE:-8}" \
    --gres "gpu:${GPUS_PER_NODE:-8}" --cpus-per-task "${CPUS_PER_TASK:-5}" --kill-on-bad-exit=1 "${extra[@]}" \
    "${PYTHON:-python}" -u "$(dirname "$0")/train.py" "$3" --work-dir "$4" --launcher slurm "${@:5}"
