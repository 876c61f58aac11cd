#!/bin/sh
# Tests the job's nodes, with nothing installed on them. The job's exit status is the verdict's, and
# the report goes to railcheck-JOBID.
#
#   sbatch --nodelist='gpu[001-064]' --nodes=64 acceptance.sbatch fabric.yaml [--sudo] [FLAG...]
#
# PROFILE chooses another profile. The first node must see railcheck and the fabric file.
#
#SBATCH --job-name=railcheck
#SBATCH --output=railcheck-%j.log
#SBATCH --exclusive
#SBATCH --mem=0
# A node that fails is a result, and no reason to end the job or to run it again.
#SBATCH --no-kill
#SBATCH --no-requeue
# `railcheck plan` tells how long a healthy fabric takes. Two minutes before the limit the run is
# cancelled, and reports what it has measured.
#SBATCH --time=4:00:00
#SBATCH --signal=B:INT@120
set -eu

fabric=${1:?give the fabric file}
shift
exec railcheck run "${PROFILE:-acceptance}" --fabric "$fabric" --launch slurm \
  --hosts "$SLURM_JOB_NODELIST" --out "railcheck-$SLURM_JOB_ID" "$@"
