# Sourced by .ci/run. Puts PostgreSQL in .tools/ for tests/stdlib/test_stdlib_sql.py, which starts the server itself.

export QPLAN_TEST_POSTGRES="$PWD/.tools/postgres/bin"

if [ ! -x "$QPLAN_TEST_POSTGRES/postgres" ]; then
  mkdir -p .tools
  micromamba create --quiet --yes --prefix "$PWD/.tools/postgres" --channel conda-forge postgresql
fi
