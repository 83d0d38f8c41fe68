#!/bin/sh
# Gathers what is installed into one directory: the content of a tarball.
# usage: bundle.sh BINARY NATIVE_BINARY DIRECTORY
# NATIVE_BINARY runs on this machine, and prints the shell completions.
set -eu
[ $# -eq 3 ] || { echo "usage: $0 BINARY NATIVE_BINARY DIRECTORY" >&2; exit 64; }
repo=$(dirname "$0")/..
umask 022

mkdir -p "$3/completions" "$3/doc"
install -m 755 "$1" "$3/taintd"
install -m 755 "$repo/packaging/install.sh" "$3"
install -m 644 "$repo/systemd/taintd.service" "$repo/systemd/config.yaml" "$3"
install -m 644 "$repo"/docs/*.md "$repo/deploy/rbac.yaml" "$repo/deploy/chart/files/alerts.yaml" "$repo/deploy/chart/files/dashboard.json" "$3/doc"
for shell in bash zsh fish; do
  "$2" completion "$shell" >"$3/completions/$shell"
done
