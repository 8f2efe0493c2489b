package permadiff

import (
	"context"

	"github.com/permadiff/permadiff/go/internal/engine"
)

// A Comparer compares and syncs objects. It is safe for concurrent use, and needs no closing.
//
// The zero value has no options and is ready to use. Keep one Comparer for each cluster: between
// syncs it remembers what admission did to objects that it had no need to write.
type Comparer struct {
	config   config
	memories memories
}

// New returns a Comparer, after checking the options. The first call in a process compiles the
// engine, which takes most of a CPU second; later calls are cheap.
func New(options ...Option) (*Comparer, error) {
	config, err := config{}.with(options)
	if err != nil {
		return nil, err
	}
	if config.previous.given || config.live.given {
		return nil, inputError("Previous and Live describe one object: give them to a method, not to New")
	}
	if _, err := call(context.Background(), config.settings, "check"); err != nil {
		return nil, err
	}
	return &Comparer{config: config}, nil
}

// Compare reports how live differs from desired. It needs no cluster.
func (c *Comparer) Compare(ctx context.Context, desired, live any, options ...Option) (*Report, error) {
	results, err := c.callWithPair(ctx, "compare", desired, live, options)
	if err != nil {
		return nil, err
	}
	return decodeReport(results)
}

func (c *Comparer) callWithPair(ctx context.Context, op string, desired, live any, options []Option) ([][]byte, error) {
	config, err := c.config.with(options)
	if err != nil {
		return nil, err
	}
	if config.live.given {
		return nil, inputError("the Live option is for Sync")
	}
	objects, err := encodeObjects(desired, optional{live, true}, config.previous)
	if err != nil {
		return nil, err
	}
	return call(ctx, config.settings, op, objects.args()...)
}

func call(ctx context.Context, settings []engine.Setting, op string, args ...[]byte) ([][]byte, error) {
	pool, err := engine.Shared()
	if err != nil {
		return nil, wrap(err)
	}
	results, err := pool.Call(ctx, settings, op, args...)
	if err != nil {
		return nil, wrap(err)
	}
	return results, nil
}
