// Package fingerprint ties the committed WebAssembly module to the sources it was built from.
package fingerprint

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"regexp"
	"strings"
)

// Crate is the directory of the module's crate, below the repository's root.
const Crate = "crates/permadiff-wasm"

// inputs are the files and directories that the build reads, besides its dependencies.
var inputs = []string{
	"crates/permadiff/Cargo.toml",
	"crates/permadiff/data",
	"crates/permadiff/profiles",
	"crates/permadiff/src",
	Crate + "/Cargo.toml",
	Crate + "/src",
	"scripts/build-wasm",
}

// Section returns a WebAssembly custom section that holds a hash of the engine's sources and
// locked dependencies. The build appends it to the module.
func Section(repository fs.FS) ([]byte, error) {
	hash := sha256.New()
	for _, input := range inputs {
		err := fs.WalkDir(repository, input, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || strings.HasPrefix(entry.Name(), ".") {
				return err
			}
			text, err := readText(repository, path)
			fmt.Fprintf(hash, "%s %d\n%s", path, len(text), text)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	lock, err := readText(repository, "Cargo.lock")
	if err != nil {
		return nil, err
	}
	fmt.Fprint(hash, lockedPackages(lock, "permadiff-wasm"))

	const name = "permadiff-sources"
	// Both lengths are below 128, so each is one byte in LEB128.
	header := append([]byte{0, byte(1 + len(name) + sha256.Size), byte(len(name))}, name...)
	return hash.Sum(header), nil
}

// readText reads a file as it is committed, whatever line endings the checkout has.
func readText(repository fs.FS, path string) (string, error) {
	data, err := fs.ReadFile(repository, path)
	return string(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))), err
}

var (
	packageHeader = regexp.MustCompile(`name = "(.+)"\nversion = "(.+)"`)
	dependency    = regexp.MustCompile(`(?m)^ "([^ "]+(?: [^ "]+)?)`)
)

// lockedPackages lists root and all that it depends on, each with its version, so that the
// other crates' dependencies can change without making the module stale.
func lockedPackages(lock, root string) []string {
	// A dependency is written as a name, followed by a version if the name is ambiguous.
	entries := map[string]string{}
	for _, entry := range strings.Split(lock, "[[package]]") {
		if header := packageHeader.FindStringSubmatch(entry); header != nil {
			entries[header[1]] = entry
			entries[header[1]+" "+header[2]] = entry
		}
	}
	var packages []string
	seen := map[string]bool{}
	for queue := []string{root}; len(queue) > 0; queue = queue[1:] {
		entry := entries[queue[0]]
		if entry == "" || seen[entry] {
			continue
		}
		seen[entry] = true
		packages = append(packages, strings.Join(packageHeader.FindStringSubmatch(entry)[1:], " "))
		for _, match := range dependency.FindAllStringSubmatch(entry, -1) {
			queue = append(queue, match[1])
		}
	}
	return packages
}
