// Package engine runs the WebAssembly build of the Rust engine.
//
// It moves bytes and manages instances; crates/permadiff-wasm defines the operations.
package engine

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"runtime"
	"sync"

	"github.com/tetratelabs/wazero"
)

//go:embed permadiff.wasm
var wasm []byte

const (
	mebibyte = 1 << 20
	pageSize = 64 << 10

	// MaxInput bounds the arguments of one call. The API server accepts 3 MiB per object.
	MaxInput = 16 * mebibyte
	// maxMemory bounds one instance.
	maxMemory = 128 * mebibyte
	// maxIdleMemory bounds the instances kept for reuse: WebAssembly memory never shrinks.
	maxIdleMemory = 32 * mebibyte
	// maxParallel bounds the instances that a burst of short calls can create.
	maxParallel = 8
)

// ErrCrashed is wrapped by every failure of the module itself.
var ErrCrashed = errors.New("the engine failed")

// Shared returns the process's one pool, compiling the module on first use.
var Shared = sync.OnceValues(func() (*Pool, error) { return newPool(maxMemory) })

// A Pool lends instances of the compiled module. It is safe for concurrent use.
type Pool struct {
	runtime wazero.Runtime
	module  wazero.CompiledModule
	turns   chan struct{}

	mu        sync.Mutex
	idle      []*Instance
	idleBytes uint32
}

func newPool(memoryLimit uint32) (*Pool, error) {
	// Calls are short, so contexts are checked between them. Checking inside would slow every loop.
	config := wazero.NewRuntimeConfig().WithMemoryLimitPages(memoryLimit / pageSize).WithDebugInfoEnabled(false)
	wasmRuntime, module, err := compile(config)
	if err != nil {
		return nil, fmt.Errorf("%w to compile: %w", ErrCrashed, err)
	}
	turns := make(chan struct{}, min(runtime.GOMAXPROCS(0), maxParallel))
	return &Pool{runtime: wasmRuntime, module: module, turns: turns}, nil
}

// Call runs one operation on any instance, under the given settings.
func (p *Pool) Call(ctx context.Context, settings []Setting, op string, args ...[]byte) ([][]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	select {
	case p.turns <- struct{}{}:
		defer func() { <-p.turns }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	instance, err := p.Borrow()
	if err != nil {
		return nil, err
	}
	defer p.Return(instance)
	return instance.Call(settings, op, args...)
}

// Borrow lends an instance for a series of calls that share state. It never waits, so the
// borrower may use the pool again meanwhile.
func (p *Pool) Borrow() (*Instance, error) {
	if instance := p.takeIdle(); instance != nil {
		return instance, nil
	}
	module, err := p.runtime.InstantiateModule(context.Background(), p.module, wazero.NewModuleConfig().WithName(""))
	if err != nil {
		return nil, fmt.Errorf("%w to start: %w", ErrCrashed, err)
	}
	return newInstance(module), nil
}

// Return takes an instance back, and discards it if it crashed or holds too much memory.
func (p *Pool) Return(instance *Instance) {
	if instance.crashed || !p.keepIdle(instance) {
		// Closing frees memory only; the module holds nothing that could fail to close.
		_ = instance.module.Close(context.Background())
	}
}

func (p *Pool) takeIdle() *Instance {
	p.mu.Lock()
	defer p.mu.Unlock()
	last := len(p.idle) - 1
	if last < 0 {
		return nil
	}
	instance := p.idle[last]
	p.idle[last] = nil
	p.idle = p.idle[:last]
	p.idleBytes -= instance.size()
	return instance
}

func (p *Pool) keepIdle(instance *Instance) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.idleBytes+instance.size() > maxIdleMemory {
		return false
	}
	p.idle = append(p.idle, instance)
	p.idleBytes += instance.size()
	return true
}
