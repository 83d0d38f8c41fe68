#!/bin/sh
# dpkg says "remove", and rpm how many versions will be left. An upgrade says neither.
set -e
case $1 in
  remove | 0)
    if [ -d /run/systemd/system ]; then
      systemctl stop taintd.service || true
    fi
    if command -v systemctl >/dev/null; then
      systemctl disable taintd.service || true
    fi
    ;;
esac
