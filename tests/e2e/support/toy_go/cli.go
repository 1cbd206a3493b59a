// A `beacon` that installs one hook, and otherwise does nothing.
package main

import (
	_ "embed"
	"os"
)

//go:embed internal/embedded/hooks.bin
var hooks []byte

func main() {
	if os.Args[1] == "install" {
		path := os.Getenv("HOME") + "/toy-hooks"
		os.WriteFile(path, hooks, 0o755)
		os.Stdout.WriteString(path + " hook-ant\n")
	}
}
