# Sourced by .ci/run. Puts the Temporal CLI in .tools/ for tests/durable/, which starts the server itself.

export QPLAN_TEST_TEMPORAL="$PWD/.tools/temporal/bin/temporal"

if [ ! -x "$QPLAN_TEST_TEMPORAL" ]; then
  mkdir -p .tools
  micromamba create --quiet --yes --prefix "$PWD/.tools/temporal" --channel conda-forge temporalio-cli
fi
