// Package ftpscan walks a tree on an FTP, FTPS or SFTP server, says which
// files are ready to be taken, and reads them.
//
// A [Source] is a directory on a server and a bounded pool of connections to
// it. A [Scanner] applies [Rules] to a source. [Scanner.Scan] lists the tree
// with no request per file; [Scanner.Ready] looks more closely at the files
// that the caller wants; [Source.Fetch] reads one and fails if it changes
// meanwhile.
//
// Nothing is dropped silently. Whatever the server lists is a file of the
// [Listing], is counted in [Listing.LeftOut], or is one of [Listing.Problems].
package ftpscan
