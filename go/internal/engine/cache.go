package engine

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"runtime/debug"
	"strings"
	"time"

	"github.com/tetratelabs/wazero"
)

const (
	// cacheVariable names the directory for compiled modules, or is "off".
	cacheVariable = "PERMADIFF_ENGINE_CACHE"
	entryPrefix   = "engine-"
	// entryLifetime is how long the modules of other releases stay.
	entryLifetime = 30 * 24 * time.Hour
)

// compile turns the module into machine code, or loads what an earlier process made of it.
// The cache only saves time, so no fault in it is an error.
func compile(config wazero.RuntimeConfig) (wazero.Runtime, wazero.CompiledModule, error) {
	if entry := cacheEntry(); entry != "" {
		_, notYet := os.Stat(entry)
		if cache, err := wazero.NewCompilationCacheWithDir(entry); err == nil {
			wasmRuntime, module, err := compileWith(config.WithCompilationCache(cache), notYet != nil)
			if err == nil {
				return wasmRuntime, module, nil
			}
			// The entry is damaged, or the disk is full. The next process starts afresh.
			_ = cache.Close(context.Background())
			_ = os.RemoveAll(entry)
		}
	}
	return compileWith(config, true)
}

func compileWith(config wazero.RuntimeConfig, isFirst bool) (wazero.Runtime, wazero.CompiledModule, error) {
	wasmRuntime := wazero.NewRuntimeWithConfig(context.Background(), config)
	module, err := wasmRuntime.CompileModule(context.Background(), wasm)
	if isFirst {
		// The compiler leaves tens of MiB of garbage, on top of which the first instances would pile up.
		debug.FreeOSMemory()
	}
	return wasmRuntime, module, err
}

// cacheEntry returns the directory for this module, or "" if there is no safe place for one.
func cacheEntry() string {
	directory := os.Getenv(cacheVariable)
	if directory == "off" {
		return ""
	}
	if directory == "" {
		user, err := os.UserCacheDir()
		if err != nil {
			return ""
		}
		directory = filepath.Join(user, "permadiff")
	}
	// What lies there is run, so nobody else may be able to put it there. A pod's emptyDir is open
	// to all, hence a directory inside it.
	directory = filepath.Join(directory, "compiled")
	if os.MkdirAll(directory, 0o700) != nil || !isPrivate(directory) {
		return ""
	}
	name := entryPrefix + buildDigest()
	removeOldEntries(directory, name)
	return filepath.Join(directory, name)
}

// buildDigest names the module and its compiler. In a test binary, wazero may not know its own
// version, but the path of its source tells.
func buildDigest() string {
	compiler := runtime.FuncForPC(reflect.ValueOf(wazero.NewRuntime).Pointer())
	source, _ := compiler.FileLine(compiler.Entry())
	digest := sha256.New()
	digest.Write(wasm)
	digest.Write([]byte(source))
	return hex.EncodeToString(digest.Sum(nil)[:8])
}

func removeOldEntries(directory, current string) {
	entries, _ := os.ReadDir(directory)
	for _, entry := range entries {
		name := entry.Name()
		info, err := entry.Info()
		if err == nil && name != current && strings.HasPrefix(name, entryPrefix) && time.Since(info.ModTime()) > entryLifetime {
			_ = os.RemoveAll(filepath.Join(directory, name))
		}
	}
}
