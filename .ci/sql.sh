# Sourced by .ci/run. Installs PostgreSQL for tests/stdlib/test_stdlib_sql.py, which starts the server itself.

# For root the server runs as `nobody`, who may be unable to enter the checkout's folder.
postgres_prefix=$([ "$(id -u)" = 0 ] && echo /opt/qplan-postgres || echo "$PWD/.tools/postgres")
export QPLAN_TEST_POSTGRES="$postgres_prefix/bin"

if [ ! -x "$QPLAN_TEST_POSTGRES/postgres" ]; then
  mkdir -p .tools
  (umask 022 && micromamba create --quiet --yes --prefix "$postgres_prefix" --channel conda-forge postgresql)
fi
