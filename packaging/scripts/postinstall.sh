#!/bin/sh
# A first install starts nothing, since the host has no kubeconfig yet.
set -e
if [ -d /run/systemd/system ]; then
  systemctl daemon-reload
  # An agent that does not start must not leave the package half installed.
  systemctl try-restart taintd.service || echo "taintd did not start again; see journalctl -u taintd" >&2
fi
