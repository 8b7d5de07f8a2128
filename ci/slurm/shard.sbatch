#!/usr/bin/env bash
#SBATCH --job-name=temper-fuzz
#SBATCH --ntasks=1
#SBATCH --signal=B:INT@60
# shard.sbatch TEMPER FOLDER [FLAG]... is one task of an array job. All tasks share FOLDER, and each
# picks a seed of its own. A minute before its time limit, Slurm interrupts a task as Ctrl-C would.
exec "$1" fuzz --jobs "${SLURM_CPUS_PER_TASK:-1}" --dir "$2" "${@:3}"
