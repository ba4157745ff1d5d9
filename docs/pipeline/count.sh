#!/bin/sh
# Prints how often each URL occurs in a log of "TIME URL" lines, most frequent
# first. A line of any other shape fails the file.
set -eu
counts=$(awk '
	NF != 2 { print FILENAME ": line " NR " is not TIME URL" >"/dev/stderr"; exit 1 }
	{ seen[$2]++ }
	END { for (url in seen) print seen[url], url }
' "$1")
[ -z "$counts" ] || printf '%s\n' "$counts" | sort -k1,1nr -k2
