package main

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/ftpclaim/ftpclaim/internal/testbed/ftpbed"
)

// connections is what every contestant may open.
const connections = 16

func small(b *bench) {
	server, want := b.source(ftpbed.Options{}, 5000, 4<<10)
	b.race("5,000 files of 4 KiB", server.URL(), want)
}

func large(b *bench) {
	server, want := b.source(ftpbed.Options{}, 8, 128<<20)
	b.race("8 files of 128 MiB", server.URL(), want)

	dest := b.newDir()
	worker := b.worker(server.URL(), dest, b.unique())
	b.until("the files are delivered", 100*time.Millisecond, func() bool { return len(must(os.ReadDir(dest))) > len(want) })
	fmt.Printf("\nA worker's peak memory: %.0f MiB.\n", worker.peakMiB())
	worker.stop()
}

func far(b *bench) {
	server, want := b.source(ftpbed.Options{}, 1000, 4<<10)
	proxy := must(ftpbed.ListenProxy(server, ftpbed.ProxyOptions{Delay: 5 * time.Millisecond}))
	b.later(proxy.Close)
	b.race("1,000 files of 4 KiB, 10 ms round trip", proxy.URL(), want)
}

// busy has another program keep dirty data on the same disk.
func busy(b *bench) {
	server, want := b.source(ftpbed.Options{}, 5000, 4<<10)
	noise := must(os.Create(filepath.Join(b.dir, "noise")))
	var stopped atomic.Bool
	var writer sync.WaitGroup
	writer.Go(func() {
		defer noise.Close()
		block := make([]byte, 1<<20)
		for n, tick := int64(0), time.Tick(10*time.Millisecond); !stopped.Load(); n++ {
			if _, err := noise.WriteAt(block, n%1024<<20); err != nil {
				panic(err)
			}
			<-tick
		}
	})
	b.later(func() { stopped.Store(true); writer.Wait() })
	b.race("5,000 files of 4 KiB, while another program writes 100 MiB/s", server.URL(), want)
}

// race compares the three tools on one source. The peers sync nothing
// themselves, so each is followed by `sync -f`.
func (b *bench) race(title, source string, want sums) {
	u := must(url.Parse(source))
	host, port, err := net.SplitHostPort(u.Host)
	check(err)
	password, _ := u.User.Password()
	obscured := strings.TrimSpace(b.start("rclone", "obscure", cmp.Or(password, "anonymous")).wait())
	n := strconv.Itoa(connections)

	enter := func(name string, copyTo func(dest string)) contestant {
		return contestant{name, func() float64 {
			dest := b.newDir()
			syscall.Sync()
			seconds := timed(func() { copyTo(dest) })
			verify(want, dest)
			if len(want) < 100 {
				// Small files stay until the end, since ext4 is slow to reuse the
				// inodes of files that were just deleted.
				check(os.RemoveAll(dest))
			}
			return seconds
		}}
	}
	contestants := []contestant{
		enter("ftpclaim", func(dest string) { b.worker(source, dest, b.unique(), "--once").wait() }),
		enter("lftp", func(dest string) {
			b.start("lftp", "--norc", "-c", fmt.Sprintf("set ftp:ssl-allow no; open %q; mirror --parallel=%s . %q", source, n, dest)).wait()
			b.start("sync", "-f", dest).wait()
		}),
		enter("rclone", func(dest string) {
			b.start("rclone", "copy", "--config", "", "--transfers", n, "--ftp-host", host, "--ftp-port", port,
				"--ftp-user", "anonymous", "--ftp-pass", obscured, ":ftp:"+u.Path, dest).wait()
			b.start("sync", "-f", dest).wait()
		}),
	}
	b.warmUp()
	for _, c := range contestants {
		c.run()
	}
	b.compare(title, b.rounds, contestants...)
}
