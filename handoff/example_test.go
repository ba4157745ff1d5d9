package handoff_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/ftpclaim/ftpclaim/handoff"
)

// One step makes two weekly files, and the next consumes them in order.
func Example() {
	dir, err := os.MkdirTemp("", "handoff")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	ctx := context.Background()

	for _, week := range []string{"2004week10", "2004week9"} {
		echo := handoff.Command{Args: []string{"echo", "the counts of", week}}
		if err := handoff.Generate(ctx, filepath.Join(dir, "url_count."+week), echo); err != nil {
			log.Fatal(err)
		}
	}

	cat := handoff.Command{Args: []string{"cat", "{}"}, Stdout: os.Stdout}
	summary, err := handoff.Process(ctx, dir, cat, handoff.ProcessOptions{Once: true})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(summary.Done, "done")
	// Output:
	// the counts of 2004week9
	// the counts of 2004week10
	// 2 done
}
