#!/bin/sh
# Fails unless a binary would start on a host with the oldest glibc that is supported.
# usage: check-binary.sh BINARY amd64|arm64 GLIBC_VERSION
set -eu
[ $# -eq 3 ] || { echo "usage: $0 BINARY amd64|arm64 GLIBC_VERSION" >&2; exit 64; }
binary=$1 oldest=$3
fail() { echo "$binary: $*" >&2; exit 1; }
elf=$(LC_ALL=C readelf --wide --file-header --dynamic --version-info "$binary")
has() { printf '%s\n' "$elf" | grep -Eq "$1"; }

case $2 in
  amd64) has 'Machine:.*X86-64' ;;
  arm64) has 'Machine:.*AArch64' ;;
  *) false ;;
esac || fail "is not a program for $2"
has 'NEEDED.*\[libc\.so\.6\]' || fail "is not linked to glibc dynamically, which NVML needs"
# NVML's symbols exist only once the library has been opened.
! has 'BIND_NOW|Flags:.* NOW' || fail "is linked with -z now, and would not start"

# A name that is no number, such as GLIBC_ABI_DT_RELR, sorts last and is refused too.
newest=$(printf '%s\n' "$elf" | sed -n 's/.*Name: GLIBC_\([^ ]*\).*/\1/p' | sort -V | tail -n 1)
[ -n "$newest" ] || fail "names no version of glibc"
[ "$(printf '%s\n' "$newest" "$oldest" | sort -V | tail -n 1)" = "$oldest" ] ||
  fail "needs glibc $newest, and must run on $oldest; build it on an older system, such as Debian 12"
echo "$binary needs glibc $newest"
