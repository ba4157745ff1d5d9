#!/bin/sh
# Unpacks ProFTPD, Pure-FTPd and nss_wrapper into the user's cache directory,
# for the tests. Debian's FTP servers conflict with one another, so only vsftpd
# is installed. Needs no root, only current apt lists, and starts nothing.
set -eu

dir=${XDG_CACHE_HOME:-$HOME/.cache}/ftpclaim/servers
packages="proftpd-core proftpd-mod-crypto pure-ftpd libnss-wrapper"

# complete succeeds if the programs under $1 are there and find their libraries.
complete() {
	libs=$(echo "$1"/usr/lib/*-linux-* "$1"/lib/*-linux-* | tr ' ' :)
	for file in "$1"/usr/sbin/proftpd "$1"/usr/lib/proftpd/mod_tls.so "$1"/usr/sbin/pure-ftpd "$1"/usr/lib/*/libnss_wrapper.so; do
		[ -e "$file" ] || return 1
		if LD_LIBRARY_PATH=$libs ldd "$file" | grep -q 'not found'; then return 1; fi
	done
}

if complete "$dir"; then exit 0; fi
if ! command -v apt-get >/dev/null; then
	echo "ftp-servers.sh: this needs apt-get; elsewhere, put the files of $packages under $dir" >&2
	exit 1
fi

mkdir -p "$(dirname "$dir")"
work=$(mktemp -d "$dir.XXXXXX")
trap 'rm -rf "$work"' EXIT
cd "$work"

# The libraries' package names differ between releases, so apt is asked which are missing.
# shellcheck disable=SC2086
libraries=$(for package in $packages; do
	apt-get install --simulate --no-install-recommends "$package" | awk '$1 == "Inst" && $2 ~ /^lib/ { print $2 }'
done | sort -u)
echo "Unpacking $packages into $dir"
# shellcheck disable=SC2086
apt-get download -qq -o APT::Sandbox::User="$(id -un)" $packages $libraries
for deb in ./*.deb; do dpkg -x "$deb" root; done

if ! complete "$work/root"; then
	echo "ftp-servers.sh: the unpacked servers lack a file or a library; run apt-get update and try again" >&2
	exit 1
fi
rm -rf "$dir"
mv root "$dir"
