// Command stamp prints the section that scripts/build-wasm appends to the module.
package main

import (
	"log"
	"os"

	"github.com/permadiff/permadiff/go/internal/fingerprint"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: stamp REPOSITORY")
	}
	section, err := fingerprint.Section(os.DirFS(os.Args[1]))
	if err == nil {
		_, err = os.Stdout.Write(section)
	}
	if err != nil {
		log.Fatal("stamp: ", err)
	}
}
