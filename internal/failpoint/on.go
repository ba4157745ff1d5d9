//go:build failpoints

package failpoint

import (
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"sync"
	"syscall"
)

var stopOnce sync.Once

// Hit marks a boundary between two steps.
func Hit(name string) {
	switch os.Getenv("FTPCLAIM_FAILPOINT") {
	case name:
		raise(name, syscall.SIGKILL)
		select {}
	case name + ":stop":
		stopOnce.Do(func() {
			// The signal takes effect a moment after it is sent.
			resumed := make(chan os.Signal, 1)
			signal.Notify(resumed, syscall.SIGCONT)
			raise(name, syscall.SIGSTOP)
			<-resumed
		})
	}
}

func raise(name string, sig syscall.Signal) {
	fmt.Fprintln(os.Stderr, "failpoint", name)
	if err := syscall.Kill(os.Getpid(), sig); err != nil {
		panic(err)
	}
}

// Makes reports whether the process should make a mistake.
func Makes(m Mistake) bool { return Mistake(os.Getenv("FTPCLAIM_MISTAKE")) == m }

var traceFile = sync.OnceValue(func() *os.File {
	name := os.Getenv("FTPCLAIM_TRACE")
	if name == "" {
		return nil
	}
	f, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		panic(err)
	}
	return f
})

// Trace notes an operation.
func Trace(op string, args ...string) {
	f := traceFile()
	if f == nil {
		return
	}
	line := []byte(op)
	for _, arg := range args {
		line = strconv.AppendQuote(append(line, ' '), arg)
	}
	if _, err := f.Write(append(line, '\n')); err != nil {
		panic(err)
	}
}
