// Command cdr replicates databases.
package main

import (
	"os"

	"cdr.example/cdr/cli"
)

func main() { os.Exit(cli.Main()) }
