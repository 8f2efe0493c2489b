package fingerprint

import (
	"bytes"
	"strings"
	"testing"
	"testing/fstest"
)

const lock = `
[[package]]
name = "clap"
version = "4.0.0"
dependencies = [
 "itoa 0.4.0",
]

[[package]]
name = "itoa"
version = "0.4.0"

[[package]]
name = "itoa"
version = "1.0.0"

[[package]]
name = "permadiff-wasm"
version = "0.1.0"
dependencies = [
 "serde",
]

[[package]]
name = "serde"
version = "1.5.0"
dependencies = [
 "itoa 1.0.0",
]
`

func sectionWith(t *testing.T, path, text string) []byte {
	t.Helper()
	repository := fstest.MapFS{}
	for _, input := range inputs {
		repository[input+"/file"] = &fstest.MapFile{Data: []byte("text\n")}
	}
	repository["Cargo.lock"] = &fstest.MapFile{Data: []byte(lock)}
	repository[path] = &fstest.MapFile{Data: []byte(text)}
	section, err := Section(repository)
	if err != nil {
		t.Fatal(err)
	}
	return section
}

func TestSectionFollowsWhatTheBuildReads(t *testing.T) {
	original := sectionWith(t, "Cargo.lock", lock)
	for _, edit := range []struct {
		name, path, text string
		stale            bool
	}{
		{"edited source", "crates/permadiff/src/file", "other\n", true},
		{"new profile", "crates/permadiff/profiles/new.yaml", "", true},
		{"indirect dependency", "Cargo.lock", strings.ReplaceAll(lock, "1.0.0", "1.0.1"), true},
		{"another crate's dependency", "Cargo.lock", strings.ReplaceAll(lock, "0.4.0", "0.4.1"), false},
		{"another crate's source", "crates/permadiff-cli/src/main.rs", "", false},
		{"line endings", "crates/permadiff/src/file", "text\r\n", false},
		{"editor's swap file", "crates/permadiff/src/.file.swp", "", false},
	} {
		if stale := !bytes.Equal(sectionWith(t, edit.path, edit.text), original); stale != edit.stale {
			t.Errorf("%s: stale = %v, want %v", edit.name, stale, edit.stale)
		}
	}
}
