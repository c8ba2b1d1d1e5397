includes: [./bundle.md]

tools:
  - module: tool-email
    config:
      address: ${EMAIL_ADDRESS}
      database: ${BUNDLE_DIR}/.qplan/imap.db
      imap:
        host: ${IMAP_HOST}
        port: ${IMAP_PORT:-993}
        user: ${EMAIL_ADDRESS}
        password: ${IMAP_PASSWORD}
