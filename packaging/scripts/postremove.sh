#!/bin/sh
set -e
if [ "$1" = purge ]; then
  rm -f /etc/taintd/kubeconfig
fi
if [ -d /run/systemd/system ]; then
  systemctl daemon-reload || true
fi
