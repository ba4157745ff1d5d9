package remote_test

import (
	"fmt"

	"github.com/ftpclaim/ftpclaim/internal/remote"
)

func ExampleParseURL() {
	u, err := remote.ParseURL("ftpes://feed:s3cr%2Ft@Files.Example.com/out/")
	if err != nil {
		panic(err)
	}
	fmt.Println(u, u.Port)
	// Output: ftpes://feed@files.example.com/out 21
}
