// Package handoff passes files between the steps of a batch pipeline. Because a
// rename is atomic, a file's name can tell its state:
//
//	input.2004033007.dat.copying      on its way
//	input.2004033007.dat              ready
//	input.2004033007.dat.processing   being consumed
//	input.2004033007.dat.done         consumed; or .failed
//	output.2004033007.dat.generating  being produced
//
// The time in a name is logical: it orders the work and has nothing to do with
// the file's mtime. Files of one directory whose names differ only in that time
// are a series.
//
// Everything here mixes with scripts that keep the same convention by mv, scp
// and lockfile. Functions that take a directory recurse, never enter a dot
// directory or follow a link, and keep their state in its .ftpclaim directory.
//
// Their Include options hold globs, with **, that are matched against the path
// that a file has when it is ready. A glob with no slash matches the base name.
package handoff
