package engine

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"
)

func mustWork(t *testing.T) {
	t.Helper()
	pool, err := newPool(maxMemory)
	if err == nil {
		_, err = compare(pool, "{}")
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheCompiledModuleIsKeptAndADamagedOneDropped(t *testing.T) {
	t.Setenv(cacheVariable, t.TempDir())
	mustWork(t)
	files, _ := filepath.Glob(filepath.Join(cacheEntry(), "*", "*"))
	if len(files) != 1 {
		t.Fatalf("the cache holds %q", files)
	}
	written, _ := os.Stat(files[0])
	mustWork(t)
	if kept, err := os.Stat(files[0]); err != nil || !os.SameFile(kept, written) {
		t.Errorf("the second start compiled again (%v)", err)
	}

	if err := os.Truncate(files[0], written.Size()/2); err != nil {
		t.Fatal(err)
	}
	mustWork(t)
	if _, err := os.Stat(files[0]); err == nil {
		t.Error("the damaged file stayed")
	}
}

func TestNoCacheIsUsedWhereItIsOffImpossibleOrOpenToOthers(t *testing.T) {
	file, open := filepath.Join(t.TempDir(), "file"), t.TempDir()
	for _, err := range []error{
		os.WriteFile(file, nil, 0o600),
		os.Mkdir(filepath.Join(open, "compiled"), 0o700),
		os.Chmod(filepath.Join(open, "compiled"), 0o777),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	settings := []string{"off", file}
	if runtime.GOOS != "windows" {
		settings = append(settings, open)
	}
	for _, setting := range settings {
		if t.Setenv(cacheVariable, setting); cacheEntry() != "" {
			t.Errorf("%s: uses %s", setting, cacheEntry())
		}
	}
}

func TestOnlyOldModulesOfOtherReleasesAreRemoved(t *testing.T) {
	t.Setenv(cacheVariable, t.TempDir())
	directory, current := filepath.Split(cacheEntry())
	ages := map[string]time.Duration{
		current: 2 * entryLifetime, "engine-old": 2 * entryLifetime, "engine-recent": time.Hour, "notes": 2 * entryLifetime,
	}
	for name, age := range ages {
		path, then := filepath.Join(directory, name), time.Now().Add(-age)
		if os.Mkdir(path, 0o700) != nil || os.Chtimes(path, then, then) != nil {
			t.Fatal("cannot make", path)
		}
	}
	cacheEntry()
	for name := range ages {
		if _, err := os.Stat(filepath.Join(directory, name)); (err != nil) != (name == "engine-old") {
			t.Errorf("%s: %v", name, err)
		}
	}
}
