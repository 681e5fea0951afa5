#!/bin/bash
# Packs the tree that `make deb` installed under WORK/debian/libfttt.
# Usage: build-deb.sh WORK VERSION MAINTAINER OUTPUT_DIRECTORY
set -euo pipefail
umask 022

version=$2
maintainer=$3
output=$(realpath "$4")
cd "$1"
root=debian/libfttt

binaries=("$root"/usr/bin/* "$root"/usr/lib/*/libfttt.so."$version" "$root"/usr/lib/fttt/*.so)
strip --strip-unneeded "${binaries[@]}"
gzip -9n "$root"/usr/share/man/man*/*

# dpkg-shlibdeps insists on a source package's control file, but needs nothing from it.
touch debian/control
mkdir "$root/DEBIAN"
depends=$(dpkg-shlibdeps -O "${binaries[@]}")
size_kib=$(du -sk --apparent-size "$root" | cut -f1)

(cd "$root" && find usr -type f -exec md5sum {} + | sort -k2 >DEBIAN/md5sums)
echo "libfttt 0 libfttt (>= $version)" >"$root/DEBIAN/shlibs"
echo "activate-noawait ldconfig" >"$root/DEBIAN/triggers"
cat >"$root/DEBIAN/control" <<END
Package: libfttt
Version: $version
Architecture: $(dpkg --print-architecture)
Maintainer: $maintainer
Installed-Size: $size_kib
Depends: ${depends#shlibs:Depends=}
Recommends: libexpected-dev
Suggests: libfmt-dev, libnuma-dev, liburing-dev, libxxhash-dev
Section: libs
Priority: optional
Description: bare-metal runtime for Tenstorrent Blackhole cards
 Puts a model's weights on a card once, and runs it there. This package holds
 the library with its firmware built in, the headers, commands and manual.
 .
 The C++ headers need libexpected-dev, and static linking needs the suggested
 packages.
END
dpkg-deb --root-owner-group --build "$root" "$output"
