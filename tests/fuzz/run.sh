#!/usr/bin/env bash
# run.sh BUILD [SECONDS]: fuzzes each parser, two at a time. Corpora, logs and findings stay in BUILD.
set -euo pipefail
cd "$1"
export seconds=${2:-150}
printf '%s\n' policy checkpoint names settings | xargs -P 2 -I {} bash -c '
  mkdir -p corpus/{}
  DQN_FUZZ={} tests/fuzz_parsers corpus/{} -max_total_time=$seconds -timeout=10 \
    -artifact_prefix={}- >{}.log 2>&1
  status=$?
  echo "{}: $(tail -n 1 {}.log)"
  exit $status'
