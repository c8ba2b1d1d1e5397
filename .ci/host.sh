# Sourced by .ci/run. Installs Debian's dovecot for tests/host/test_host_email.py, which starts the server itself.

if [ ! -x /usr/lib/dovecot/imap ]; then
  as_root=$([ "$(id -u)" = 0 ] || echo sudo)
  $as_root apt-get update -qq
  $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends dovecot-imapd >/dev/null
fi
