#!/bin/sh
# Makes the .deb, the .rpm and the tarball of one binary, and lists the checksums
# of all the packages in the directory.
# usage: package.sh VERSION amd64|arm64 BINARY NATIVE_BINARY DIRECTORY
set -eu
[ $# -eq 5 ] || { echo "usage: $0 VERSION amd64|arm64 BINARY NATIVE_BINARY DIRECTORY" >&2; exit 64; }
here=$(cd "$(dirname "$0")" && pwd)
umask 022

nfpm_version=2.46.3
nfpm=${NFPM:-${XDG_CACHE_HOME:-$HOME/.cache}/taintd/nfpm-$nfpm_version/nfpm}
if [ -z "${NFPM:-}" ] && [ ! -x "$nfpm" ]; then
  echo "Installing nfpm $nfpm_version as $nfpm (once)" >&2
  GOBIN=$(dirname "$nfpm") "${GO:-go}" install "github.com/goreleaser/nfpm/v2/cmd/nfpm@v$nfpm_version"
fi

VERSION=$("$here/version.sh" "$1")
export VERSION ARCH="$2" GLIBC=2.34 MAINTAINER="${MAINTAINER:-taintd}"
"$here/check-binary.sh" "$3" "$ARCH" "$GLIBC"

mkdir -p "$5"
out=$(cd "$5" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
name=taintd_${VERSION}_linux_$ARCH
"$here/bundle.sh" "$3" "$4" "$work/$name"
cp "$here/nfpm.yaml" "$here"/scripts/* "$work"
cd "$work"

tar --create --gzip --sort=name --owner=0 --group=0 --numeric-owner ${SOURCE_DATE_EPOCH:+"--mtime=@$SOURCE_DATE_EPOCH"} --file "$out/$name.tar.gz" "$name"
DESTDIR=root PREFIX=/usr SYSCONFDIR=/etc "$name/install.sh"
"$nfpm" package --packager deb --target "$out"
"$nfpm" package --packager rpm --target "$out"
cd "$out"
sha256sum taintd*.deb taintd*.rpm taintd*.tar.gz >SHA256SUMS
